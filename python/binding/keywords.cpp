// The table of options, as keywords.

#include <algorithm>

#include "binding.hpp"
#include "core/error_context.hpp"
#include "train/options/table.hpp"

namespace abele::python {
namespace {

struct Keyword {
  std::string type;
  py::object value;
  std::function<void(const py::object&)> set;
  std::string name = {};
  std::string help = {};
};

template <class Value>
constexpr const char* pythonType = std::is_same_v<Value, bool>     ? "bool"
                                   : std::is_integral_v<Value>     ? "int"
                                   : std::is_same_v<Value, double> ? "float"
                                                                   : "str";

template <class Value>
Keyword keywordFor(Value* field, const std::string& type = pythonType<Value>) {
  return {type, py::cast(*field), [=](const py::object& value) { *field = value.cast<Value>(); }};
}

template <class Value>
Keyword keywordFor(std::optional<Value>* field) {
  return keywordFor(field, fmt::format("{} | None", pythonType<Value>));
}

template <class Value>
Keyword keywordFor(std::vector<Value>* field) {
  return {fmt::format("{0} | Sequence[{0}]", pythonType<Value>), py::tuple(py::cast(*field)),
          [=](const py::object& value) {
            const bool isOne =
                py::isinstance<py::str>(value) || !py::isinstance<py::iterable>(value);
            *field = isOne ? std::vector{value.cast<Value>()}
                           : py::tuple(value).cast<std::vector<Value>>();
          }};
}

/// As a flag takes it: "1,2.5" for a list, and "a=mse:0.5" for {"a": ("mse", 0.5)}.
std::string listText(const py::handle& value, std::string_view separator = ",") {
  if (py::isinstance<py::str>(value)) return py::str(value);
  if (!py::isinstance<py::iterable>(value)) return fmt::to_string(value.cast<double>());
  std::vector<std::string> entries;
  for (const py::handle entry : value) {
    entries.push_back(py::hasattr(value, "keys")
                          ? listText(entry) + "=" + listText(value[entry], ":")
                          : listText(entry));
  }
  return fmt::to_string(fmt::join(entries, separator));
}

Keyword keywordFor(const train::ParsedField& field) {
  if (!field.listType.empty()) {
    return {field.listType + " | None", field.text.empty() ? py::none() : py::cast(field.text),
            [=](const py::object& value) {
              if (!value.is_none()) field.parse(listText(value));
            }};
  }
  const std::string type =
      field.words.empty() ? "int | str" : fmt::format("Literal{}", field.words);
  const bool isUnset = field.text.empty();
  return {type + (isUnset ? " | None" : ""), isUnset ? py::none() : py::cast(field.text),
          [=](const py::object& value) {
            if (!isUnset || !value.is_none()) field.parse(py::str(value));
          }};
}

Keyword keywordForPath(std::string* path) {
  return {"str | PathLike[str] | None", path->empty() ? py::none() : py::cast(*path),
          [=](const py::object& value) {
            if (!value.is_none()) *path = value.cast<std::filesystem::path>();
          }};
}

std::vector<Keyword> keywordsOf(train::AllOptions& values, const std::string& call) {
  using enum train::OptionTopic;
  const std::map<std::string, std::vector<train::OptionTopic>> topics = {
      {"Trainer", {Batches, Loss, Weights, Update, Training}},
      {"Run", {Run}},
      {"Data", {Data, Augmentation}},
      {"Inspect", {Weights, Head}},
      {"NewModel", {New}}};
  std::vector<Keyword> keywords;
  for (const train::Option& option : optionsOf(values, topics.at(call))) {
    Keyword& keyword = keywords.emplace_back(
        option.value == "FILE"
            ? keywordForPath(std::get<std::string*>(option.field))
            : std::visit([](const auto& field) { return keywordFor(field); }, option.field));
    std::ranges::replace_copy(option.name, std::back_inserter(keyword.name), '-', '_');
    std::ranges::replace_copy(option.help, std::back_inserter(keyword.help), '\n', ' ');
  }
  return keywords;
}

train::AllOptions optionsFrom(const std::string& call, const py::object& given) {
  train::AllOptions values;
  const std::vector<Keyword> keywords = keywordsOf(values, call);
  for (const auto& [name, value] : given.cast<std::map<std::string, py::object>>()) {
    const auto keyword = std::ranges::find(keywords, name, &Keyword::name);
    require<py::type_error>(keyword != keywords.end(), "unexpected keyword argument '{}'", name);
    try {
      withContext([&] { return name; }, [&] { keyword->set(value); });
    } catch (const py::cast_error&) {
      fail<py::type_error>("{} takes {}, not {}", name, keyword->type,
                           std::string(py::repr(value)));
    }
  }
  return values;
}

}  // namespace

void bindKeywords(py::module_& module) {
  py::class_<Keyword>(module, "_Keyword")
      .ABELE_FIELD(Keyword, name)
      .ABELE_FIELD(Keyword, type)
      .ABELE_FIELD(Keyword, value)
      .ABELE_FIELD(Keyword, help);
  py::class_<train::AllOptions>(module, "_Options")
      .def(py::init(&optionsFrom))
      .def("keywords", &keywordsOf);
}

}  // namespace abele::python
