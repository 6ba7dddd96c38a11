#include "poplar/codelets/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>
#include <utility>

#include "poplar/codelets/sources.hpp"

namespace abele::codelets {
namespace {

std::vector<Dwarf_Die> childrenOf(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    children.push_back(child);
  }
  return children;
}

std::string nameOf(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

bool has(Dwarf_Die die, unsigned attribute) { return dwarf_hasattr(&die, attribute) != 0; }

std::optional<Dwarf_Die> follow(Dwarf_Die die, unsigned reference) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr(&die, reference, &attribute), &target) == nullptr) return {};
  return target;
}

/// Without typedefs and qualifiers.
std::optional<Dwarf_Die> typeOf(Dwarf_Die die) {
  std::optional<Dwarf_Die> type = follow(die, DW_AT_type);
  return type && dwarf_peel_type(&*type, &*type) == 0 ? type : std::nullopt;
}

std::string valueOf(Dwarf_Die enumerator) {
  Dwarf_Attribute value{};
  dwarf_attr(&enumerator, DW_AT_const_value, &value);
  Dwarf_Word bits = 0;
  dwarf_formudata(&value, &bits);
  const bool isSigned = value.form == DW_FORM_sdata || value.form == DW_FORM_implicit_const;
  return isSigned ? std::to_string(static_cast<Dwarf_Sword>(bits)) : std::to_string(bits);
}

/// Adds the members of a class and then of its bases. Returns whether it is a vertex.
bool addMembers(Dwarf_Die type, Declarations::VertexClass& vertex) {
  const std::string name = nameOf(type);
  std::vector<Dwarf_Die> bases;
  for (Dwarf_Die member : childrenOf(type)) {
    const int tag = dwarf_tag(&member);
    const std::string memberName = nameOf(member);
    if (tag == DW_TAG_inheritance) {
      if (const auto base = typeOf(member)) bases.push_back(*base);
    } else if (has(member, DW_AT_artificial) || memberName.empty()) {
      continue;
    } else if (tag == DW_TAG_subprogram && memberName == name.substr(0, name.find('<'))) {
      vertex.declaresConstructor = vertex.declaresConstructor || !has(member, DW_AT_defaulted);
    } else if (tag == DW_TAG_member && !has(member, DW_AT_declaration) &&
               !has(member, DW_AT_bit_size) && std::ranges::count(vertex.fields, memberName) == 0) {
      vertex.fields.push_back(memberName);
    }
  }
  bool isVertex = name == "AnyVertex";
  for (const Dwarf_Die& base : bases) isVertex = addMembers(base, vertex) || isVertex;
  return isVertex;
}

void replaceAll(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

/// Mends the two things that a compiler prints in template arguments but cannot read.
std::string asSource(std::string name) {
  replaceAll(name, "(anonymous namespace)::", "");
  for (const auto& [element, vector] : {std::pair{"float", "float"},
                                        {"_Float16", "half"},
                                        {"__fp16", "half"},
                                        {"int", "int"},
                                        {"unsigned int", "uint"},
                                        {"short int", "short"},
                                        {"short unsigned int", "ushort"},
                                        {"signed char", "char"},
                                        {"unsigned char", "uchar"}}) {
    for (const int size : {2, 4, 8}) {
      replaceAll(name, fmt::format("__vector({}) {}", size, element),
                 fmt::format("{}{}", vector, size));
    }
  }
  return name;
}

class Reader {
 public:
  /// `scope` is empty, or ends in "::".
  void read(Dwarf_Die parent, const std::string& scope) {
    for (Dwarf_Die die : childrenOf(parent)) {
      const std::string name = nameOf(die);
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_namespace) read(die, name.empty() ? scope : scope + name + "::");
      if (name.empty()) continue;
      if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type) readClass(die, scope + name);
      if (tag == DW_TAG_enumeration_type) enumerations_.emplace_back(die, scope);
      if (tag == DW_TAG_typedef) readTypedef(die, scope + name);
    }
  }

  Declarations finish() && {
    std::string templates;
    for (const Declarations::VertexClass& vertex : found_.classes) {
      if (vertex.name.ends_with('>')) templates += vertex.name;
    }
    if (templates.empty()) found_.aliases.clear();
    for (const auto& [enumeration, scope] : enumerations_) {
      const std::string name = scope + nameOf(enumeration);
      const std::vector<Dwarf_Die> enumerators = childrenOf(enumeration);
      const auto isArgument = [&](Dwarf_Die die) {
        return templates.find(scope + nameOf(die)) != std::string::npos;
      };
      if (!isArgument(enumeration) && std::ranges::none_of(enumerators, isArgument)) continue;
      for (const Dwarf_Die& enumerator : enumerators) {
        found_.aliases[name + "::" + nameOf(enumerator)] = valueOf(enumerator);
        if (has(enumeration, DW_AT_enum_class)) continue;
        found_.aliases[scope + nameOf(enumerator)] = valueOf(enumerator);
      }
    }
    return std::move(found_);
  }

 private:
  void readClass(Dwarf_Die die, std::string name) {
    // A definition may stand outside the scope of its declaration.
    if (auto declaration = follow(die, DW_AT_specification)) {
      name = declared_[dwarf_dieoffset(&*declaration)];
    }
    if (has(die, DW_AT_declaration)) declared_[dwarf_dieoffset(&die)] = name;
    if (name.empty() || name.starts_with("poplar::") || name.starts_with("abele::codelets::"))
      return;

    Declarations::VertexClass vertex;
    if (addMembers(die, vertex)) {
      vertex.name = asSource(name);
      found_.classes.push_back(std::move(vertex));
    }
    if (!name.starts_with("std::")) read(die, name + "::");
  }

  void readTypedef(Dwarf_Die die, const std::string& name) {
    std::optional<Dwarf_Die> type = typeOf(die);
    if (type && dwarf_tag(&*type) == DW_TAG_base_type && !name.starts_with('_') &&
        name.find('<') == std::string::npos) {
      found_.aliases[name] = nameOf(*type);
    }
  }

  Declarations found_;
  std::map<Dwarf_Off, std::string> declared_;
  std::vector<std::pair<Dwarf_Die, std::string>> enumerations_;
};

}  // namespace

Declarations readDeclarations(const std::filesystem::path& binary) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(binary.c_str(), "rbe"),
                                                             std::fclose);
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(
      dwarf_begin(file ? ::fileno(file.get()) : -1, DWARF_C_READ), dwarf_end);
  if (!dwarf) {
    fail<CompilationError>("cannot read the codelets' debug information: {}", dwarf_errmsg(-1));
  }
  Reader reader;
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die top;
       dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &top, nullptr) == 0;) {
    reader.read(top, "");
  }
  return std::move(reader).finish();
}

}  // namespace abele::codelets
