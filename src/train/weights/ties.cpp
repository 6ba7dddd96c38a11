#include "train/weights/ties.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "train/weights/fixed_values.hpp"
#include "train/weights/value_traits.hpp"

namespace abele::train {
namespace {

/// Names the layer that an op belongs to by the nearest learnt weight, in the op or before it. An
/// op that has none is a layer to itself.
void identifyLayer(const ModelOp& start, Origin& origin) {
  constexpr int furthest = 8;
  const ModelOp* op = &start;
  for (int steps = 0; op != nullptr && steps < furthest; ++steps) {
    const ModelOp* before = nullptr;
    for (const Value operand : op->operands()) {
      const Value source = sourceOf(operand, keepsElements);
      if (source && source->data && isFloat(source.type()) && source.size() > 1 &&
          looksLearnt(source->data)) {
        origin.owner = source->id;
        origin.call = std::to_string(op->id);
        return;
      }
      if (before == nullptr && source && !source->data) before = makerOf(source);
    }
    op = before;
  }
  origin.owner = origin.call = std::to_string(start.id);
}

/// The origin of a tensor at each of its uses, with an owner that tells the tensors apart.
std::vector<Origin> originsAt(Value stored, const std::vector<Use>& uses,
                              const ExportRecord& record) {
  std::vector<Origin> origins;
  origins.reserve(uses.size());
  for (const Use& use : uses) origins.push_back(record.originAt(stored, use, uses.size() > 1));
  if (uses.size() < 2) return origins;

  // Fresh layers start from one number, and a recurrent layer's bias from one for each gate.
  const bool isGated = uses.front().op->is({"RNN", "GRU", "LSTM"});
  const bool isLearnt = looksLearnt(stored->data) ||
                        (!isGated && !repeatsAlong(stored->data.reshaped({stored.size()}), 0));
  const auto firstOwned =
      std::ranges::find_if(origins, [](const Origin& each) { return each.owner.has_value(); });
  const std::string commonOwner = firstOwned == origins.end() ? "" : firstOwned->owner.value_or("");
  std::map<std::string, int> seen;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Use& use = uses[i];
    Origin& origin = origins[i];
    const bool isFixed =
        origin.kind == Origin::Unknown && (stored.rank() == 0 || !roleOf(stored, use).empty());
    if (isFixed || (!origin.owner && isLearnt)) {
      origin.owner = isLearnt ? commonOwner : "";
      origin.call.clear();
    } else if (!origin.owner) {
      identifyLayer(*use.op, origin);
    }
    std::string key = origin.owner.value_or("");
    if (!origin.call.empty()) {
      // The calls of a layer read the same tensors in the same order. A square reads its own twice.
      const bool isSquare = use.op->type() == "Mul" && use.op->operand(0) == use.op->operand(1);
      const std::string place = fmt::format(" {} {} ", use.op->type(), use.input);
      if (!isSquare) key += fmt::format("{}{}", place, seen[origin.call + place]++);
    }
    origin.owner = use.isRunningStatistic() ? fmt::format("{} {}", key, use.input) : key;
  }
  return origins;
}

bool hasSameBytes(const Array& a, const Array& b) {
  return a.bytes() == b.bytes() || std::memcmp(a.bytes(), b.bytes(), a.byteSize()) == 0;
}

bool isTransposeOf(const Array& a, const Array& b) {
  if (a.shape().size() != 2 || b.shape() != Shape{a.shape()[1], a.shape()[0]}) return false;
  // In tiles, since an embedding may be far larger than a cache.
  constexpr std::int64_t tile = 64;
  const std::int64_t rows = a.shape()[0];
  const std::int64_t columns = a.shape()[1];
  const std::size_t size = sizeOf(a.type());
  for (std::int64_t first = 0; first < rows; first += tile) {
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t i = first; i < std::min(first + tile, rows); ++i) {
        if (std::memcmp(a.bytes() + (i * columns + j) * size, b.bytes() + (j * rows + i) * size,
                        size) != 0)
          return false;
      }
    }
  }
  return true;
}

/// Whether the record allows two tensors of the same values to be one.
bool mayBeOne(const Origin& a, const Origin& b, bool isTransposed) {
  if (a.kind == Origin::Parameter && b.kind == Origin::Parameter) return a.names == b.names;
  if (a.isIntact && b.isIntact) return false;
  return isTransposed || a.isIntact || b.isIntact || a.owner == b.owner;
}

/// Returns whether `copy` was a copy.
bool join(ModelGraph& model, Value kept, Value copy, const Origins& origins) {
  const Origin& a = origins.at(kept->id);
  const Origin& b = origins.at(copy->id);
  if (!mayBeOne(a, b, /*isTransposed=*/true)) return false;  // That saves comparing them.
  const bool isTransposed = !hasSameBytes(kept->data, copy->data);
  if (!mayBeOne(a, b, isTransposed)) return false;
  if (isTransposed && !isTransposeOf(kept->data, copy->data)) return false;

  model.otherNames[kept->id].merge(model.otherNames[copy->id]);
  model.otherNames[kept->id].insert(copy->id);
  if (isTransposed) {
    model.derive(copy, "Transpose", kept, {{"perm", Shape{1, 0}}});
  } else if (copy.shape() == kept.shape()) {
    model.derive(copy, "Identity", kept);
  } else {
    const Value shape =
        model.addInitializer(copy->id + ".shape", Array::of({copy.rank()}, copy.shape()));
    model.derive(copy, "Reshape", {kept, shape});
  }
  return true;
}

}  // namespace

Origins separateMerged(ModelGraph& model, const ExportRecord& record) {
  Values merged;
  Owners owners;
  std::vector<std::pair<Use, Origin>> readings;
  for (const Value stored : model.initializers()) {
    if (!isFloat(stored.type()) || stored.size() == 0) continue;
    const std::vector<Use> uses = usesOf(stored);
    const std::vector<Origin> origins = originsAt(stored, uses, record);
    const auto differs = [&](const Origin& each) { return each.owner != origins.front().owner; };
    const bool isMerged = std::ranges::any_of(origins, differs);
    if (isMerged) merged.push_back(stored);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Origin& origin = readings.emplace_back(uses[i], origins[i]).second;
      const bool lendsName = origin.isIntact && origin.names.size() == 1;
      if (isMerged)
        owners[uses[i]] = {origin.owner.value_or(""), lendsName ? origin.names.front() : ""};
    }
  }
  if (!merged.empty()) untie(model, merged, owners);

  Origins origins;
  for (const auto& [use, origin] : readings) {
    const std::string& name = sourceOf(use.operand(), isIdentity)->id;
    Origin& first = origins.try_emplace(name, origin).first->second;
    first.mayBeCopies |= first.reader != origin.reader;
    model.otherNames[name].insert(origin.names.begin(), origin.names.end());
    model.otherNames[name].insert(record.aliasAt(use));
  }
  return origins;
}

Values joinCopies(ModelGraph& model, const Values& weights, const Origins& origins) {
  Values matrices = weights;
  std::erase_if(matrices, [&](Value each) {
    return each.rank() < 2 || each.size() < 4 || !origins.contains(each->id) ||
           !looksLearnt(each->data);
  });
  // Of two copies, the one that was looked up or kept its name is the original.
  std::ranges::stable_partition(matrices, [&](Value each) {
    const auto looksUp = [](const Use& use) { return use.op->type() == "Gather"; };
    return origins.at(each->id).isIntact || std::ranges::any_of(usesOf(each), looksUp);
  });

  // Transposing and reshaping leave the first and the last element where they are.
  std::map<std::tuple<DataType, std::int64_t, std::string, std::string>, Values> alike;
  Values joined;
  for (const Value matrix : matrices) {
    const std::string_view bytes(reinterpret_cast<const char*>(matrix->data.bytes()),
                                 matrix->data.byteSize());
    const std::size_t size = sizeOf(matrix.type());
    Values& earlier = alike[{matrix.type(), matrix.size(), std::string(bytes.substr(0, size)),
                             std::string(bytes.substr(bytes.size() - size))}];
    const auto original = std::ranges::find_if(
        earlier, [&](Value kept) { return join(model, kept, matrix, origins); });
    if (original == earlier.end()) {
      earlier.push_back(matrix);
    } else {
      joined.push_back(*original);
    }
  }
  return joined;
}

}  // namespace abele::train
