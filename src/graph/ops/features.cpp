// Operators that prepare a model's features.

#include <algorithm>

#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

constexpr std::string_view mlDomain = "ai.onnx.ml";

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

}  // namespace

Operators features() {
  return {
      formula("TfIdfVectorizer", {}, tfIdfVectorizer),
      formula("ArrayFeatureExtractor", {2}, arrayFeatureExtractor).in(mlDomain),
      formula("Binarizer", {}, binarizer).in(mlDomain),
      formula("Scaler", {}, scaler).in(mlDomain),
  };
}

}  // namespace abele::ops
