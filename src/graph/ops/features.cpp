// Operators that prepare a model's features.

#include <algorithm>
#include <cmath>

#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

template <class T>
Value listOf(const Node& n, const std::vector<T>& values, DataType type) {
  return constant(n.graph(), Array::of({std::ssize(values)}, values).as(type));
}

/// How often each of the [count, length] n-grams stands in each row of tokens, `gap` apart.
Value occurrences(Value tokens, Value grams, std::int64_t gap) {
  const auto [count, length] = std::pair(grams.shape()[0], grams.shape()[1]);
  const std::int64_t starts = tokens.shape()[1] - (length - 1) * gap;
  const Value places =
      iota(tokens.graph(), starts, 0, 3) + iota(tokens.graph(), length, 2, 3) * gap;
  const Value matches = equal(gather(tokens, places, 1), grams);
  const Value whole = minOver(cast(matches, DataType::FLOAT), {3});
  return reshape(sum(whole, {1}), {tokens.shape()[0], count});
}

Value tfIdfVectorizer(const Node& n) {
  const Value x = n.input();
  const std::string mode = n.oneOf("mode", {"TF", "IDF", "TFIDF"});
  require(x.rank() == 1 || x.rank() == 2, "the input {} must have 1 or 2 axes", x.shape());
  const Value tokens =
      reshape(cast(x, DataType::INT64), {x.rank() == 1 ? 1 : x.shape()[0], x.shape().back()});
  const Value pool = listOf(n, n.ints("pool_int64s"), DataType::INT64);
  const Shape bounds = concatenated(n.ints("ngram_counts"), {pool.size()});
  const Shape columns = n.ints("ngram_indexes");
  require(!columns.empty(), "'ngram_indexes' is empty");

  const auto zeros = [&](std::int64_t width) {
    return filled(n.graph(), {DataType::FLOAT, {tokens.shape()[0], width}}, 0);
  };
  Values counts = zeros(0);
  for (std::int64_t length = 1; length < std::ssize(bounds); ++length) {
    const Value items = slice(pool, 0, bounds[length - 1], bounds[length]);
    const Value grams = reshape(items, {items.size() / length, length});
    Value& total = counts.emplace_back(zeros(grams.shape()[0]));
    if (length < n.integer("min_gram_length") || length > n.integer("max_gram_length")) continue;
    const std::int64_t skips = length == 1 ? 0 : n.integer("max_skip_count");
    requireRoomForSteps(std::min(skips, tokens.shape()[1]));
    for (std::int64_t gap = 1; gap - 1 <= skips && (length - 1) * gap < tokens.shape()[1]; ++gap) {
      total = total + occurrences(tokens, grams, gap);
    }
  }
  Value scores = concat(counts, 1);
  if (mode == "IDF") scores = sign(scores);
  if (mode != "TF" && n.has("weights")) {
    scores = scores * listOf(n, n.reals("weights"), DataType::FLOAT);
  }
  const Value places = reshape(listOf(n, columns, DataType::INT64), {1, std::ssize(columns)});
  const Value y = addAt(zeros(elementCount({std::ranges::max(columns)}) + 1), places, scores, 1);
  return x.rank() == 1 ? reshape(y, {y.size()}) : y;
}

Value arrayFeatureExtractor(const Node& n) {
  const Value x = n.input().rank() == 1 ? reshape(n.input(), {1, n.input().size()}) : n.input();
  return gather(x, reshape(n.input(1), {n.input(1).size()}), -1);
}

Value binarizer(const Node& n) {
  return cast(less(n.real("threshold", 0), cast(n.input(), DataType::DOUBLE)), n.input().type());
}

Value scaler(const Node& n) {
  const auto setting = [&](std::string_view name) {
    return listOf(n, n.reals(name), DataType::DOUBLE);
  };
  const Value centred = cast(n.input(), DataType::DOUBLE) - setting("offset");
  return cast(centred * setting("scale"), DataType::FLOAT);
}

Value imputer(const Node& n) {
  const Value x = n.input();
  if (!isFloat(x.type())) {
    const Value missing = listOf(n, Shape{n.integer("replaced_value_int64", 0)}, x.type());
    return where(equal(x, missing), listOf(n, n.ints("imputed_value_int64s"), x.type()), x);
  }
  const double missing = n.real("replaced_value_float", 0);
  return where(std::isnan(missing) ? isNaN(x) : equal(x, missing),
               listOf(n, n.reals("imputed_value_floats"), x.type()), x);
}

/// A row whose norm is 0 stays as it is.
Value normalizer(const Node& n) {
  const std::string norm = n.oneOf("norm", {"MAX", "L1", "L2"}, "MAX");
  const Value x = cast(n.input(), DataType::FLOAT);
  const Value size = norm == "MAX" ? maxOver(x, {-1}) : sum(norm == "L1" ? abs(x) : x * x, {-1});
  const Value divisor = where(equal(size, 0), 1, size);
  return x / (norm == "L2" ? sqrt(divisor) : divisor);
}

Value oneHotEncoder(const Node& n) {
  const Value x = unsqueeze(cast(n.input(), DataType::INT64), -1);
  const Value hot =
      cast(equal(x, listOf(n, n.ints("cats_int64s"), DataType::INT64)), DataType::FLOAT);
  if (n.flag("zeros", true)) return hot;
  // An unknown category is an error, which the index -1 raises.
  const Value found = cast(sum(hot, {-1}), DataType::INT64) - 1;
  return squeeze(takeClass(unsqueeze(hot, 0), unsqueeze(found, 0), 0), {0});
}

/// Each input is cut to its stated width, or filled up with zeros.
Value featureVectorizer(const Node& n) {
  const Shape widths = n.ints("inputdimensions");
  Values parts = n.inputs();
  require(widths.size() == parts.size(), "'inputdimensions' must have {} entries", parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Value rows = flatten(cast(parts[i], DataType::FLOAT), parts[i].rank() > 1 ? 1 : 0);
    parts[i] = pad(rows, {0, 0, 0, widths[i] - rows.shape()[1]});
  }
  return concat(parts, 1);
}

}  // namespace

Operators features() {
  return {
      formula("TfIdfVectorizer", {}, tfIdfVectorizer),
      formula("ArrayFeatureExtractor", {2}, arrayFeatureExtractor).in(mlDomain),
      formula("Binarizer", {}, binarizer).in(mlDomain),
      formula("Scaler", {}, scaler).in(mlDomain),
      formula("Imputer", {}, imputer).in(mlDomain),
      formula("Normalizer", {}, normalizer).in(mlDomain),
      formula("OneHotEncoder", {}, oneHotEncoder).in(mlDomain).with(&Operator::stopsGradients),
      formula("FeatureVectorizer", {1, Operator::any}, featureVectorizer).in(mlDomain),
      // In place of a map for each sample, it gives the row of that map's values.
      formula("ZipMap", {}, [](const Node& n) { return n.input(); })
          .in(mlDomain)
          .with(&Operator::keepsElements),
  };
}

}  // namespace abele::ops
