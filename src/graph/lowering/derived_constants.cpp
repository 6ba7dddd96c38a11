#include "graph/lowering/derived_constants.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <typeinfo>
#include <utility>
#include <variant>

#include "core/error.hpp"
#include "graph/ir/evaluate.hpp"

namespace abele {

/// Says how a constant comes about. Equal texts mean equal values.
class DerivedConstants::Recipe {
 public:
  Recipe(const Array& source, const std::string& how) : text(how) { addByAddress(source); }

  /// There is none for a constant that reads no large one, nor for one that is long in the making.
  static std::optional<Recipe> of(Value constant) {
    Recipe recipe;
    if (!recipe.add(constant) || recipe.sources.empty()) return std::nullopt;
    return recipe;
  }

  std::string text;
  std::vector<Array> sources;

 private:
  static constexpr std::size_t largeBytes = 4 << 10;
  static constexpr int mostOps = 64;

  Recipe() = default;

  template <class... Arguments>
  void write(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(text), format, std::forward<Arguments>(arguments)...);
  }

  void addByAddress(const Array& array) {
    write("<{} {} at {}>", array.type(), array.shape(), fmt::ptr(array.bytes()));
    sources.push_back(array);
  }

  bool add(const Array& array) {
    if (array.byteSize() >= largeBytes) {
      addByAddress(array);
    } else {
      write("<{} {}>", array.type(), array.shape());
      text.append(reinterpret_cast<const char*>(array.bytes()), array.byteSize());
    }
    return true;
  }

  bool add(const Attribute& attribute) {
    write("{}:", attribute.index());
    const auto addValue = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Array>) {
        return add(value);
      } else if constexpr (std::is_same_v<T, std::monostate> ||
                           std::is_same_v<T, std::shared_ptr<const OnnxGraph>>) {
        return false;
      } else {
        write("{};", value);
        return true;
      }
    };
    return std::visit(addValue, attribute);
  }

  bool add(Value value) {
    if (!value->hasProducer()) return add(value->data);
    const Op& op = *value->getProducer();
    // A subclass may hold more than its attributes, as a custom operator does.
    if (++ops_ > mostOps || typeid(op) != typeid(Op)) return false;
    write("{} {} {} {} {}(", fmt::ptr(op.definition), op.opid.version,
          std::ranges::find(op.output->slots, value.get()) - op.output->slots.begin(), value.type(),
          value.shape());
    for (const auto& [name, attribute] : op.attributes) {
      write("{}=", name);
      if (!add(attribute)) return false;
    }
    for (const Value input : op.input->slots) {
      if (input && !add(input)) return false;
      text += ',';
    }
    text += ')';
    return true;
  }

  int ops_ = 0;
};

Array DerivedConstants::derive(const Array& source, const std::string& how,
                               const std::function<Array()>& make) {
  const Recipe recipe(source, how);
  if (Array known = find(recipe)) return known;
  Array value = make();
  return value.bytes() == source.bytes() ? value : keep(recipe, std::move(value));
}

std::vector<Array> DerivedConstants::evaluate(const Values& constants) {
  std::vector<std::optional<Recipe>> recipes;
  for (const Value constant : constants) {
    const std::optional<Recipe>& recipe = recipes.emplace_back(Recipe::of(constant));
    if (recipe && !constant->data) constant->data = find(*recipe);
  }
  std::vector<Array> values = abele::evaluate(constants);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (recipes[i]) values[i] = keep(*recipes[i], std::move(values[i]));
  }
  return values;
}

void DerivedConstants::dropUnused() {
  const auto isUnused = [](const auto& known) { return known.second.use_count() == 1; };
  // One may be the source of another.
  while (std::erase_if(byRecipe_, isUnused) > 0) continue;
}

std::int64_t DerivedConstants::bytes() const {
  std::int64_t total = 0;
  for (const auto& [recipe, entry] : byRecipe_) total += entry->value.byteSize();
  return total;
}

Array DerivedConstants::find(const Recipe& recipe) const {
  const auto found = byRecipe_.find(recipe.text);
  if (found == byRecipe_.end()) return {};
  const Array& value = found->second->value;
  // Whoever holds this array holds the entry.
  return {value.type(), value.shape(), {found->second, value.bytes()}};
}

Array DerivedConstants::keep(const Recipe& recipe, Array value) {
  byRecipe_.try_emplace(recipe.text,
                        std::make_shared<Entry>(Entry{std::move(value), recipe.sources}));
  return find(recipe);
}

}  // namespace abele
