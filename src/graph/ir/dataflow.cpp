#include "popart/dataflow.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/error.hpp"

namespace popart {

using abele::require;

namespace {

constexpr std::array<std::string_view, 4> typeNames{"Final", "EveryN", "All", "Sum"};

AnchorReturnTypeId parseType(const std::string& type) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  const auto* found = std::ranges::find_if(typeNames, [&](std::string_view name) {
    return std::ranges::equal(name, type, {}, lower, lower);
  });
  require(found != typeNames.end(), "'{}' is not an anchor type; they are {}", type,
          fmt::join(typeNames, ", "));
  return static_cast<AnchorReturnTypeId>(found - typeNames.begin());
}

AnchorReturnTypeMap withType(const std::vector<TensorId>& ids, const AnchorReturnType& type) {
  AnchorReturnTypeMap anchors;
  for (const TensorId& id : ids) anchors.emplace(id, type);
  return anchors;
}

}  // namespace

AnchorReturnType::AnchorReturnType(const std::string& type) : id_(parseType(type)) {
  require(id_ != AnchorReturnTypeId::EveryN, "an EveryN anchor needs a period");
}

AnchorReturnType::AnchorReturnType(const std::string& type, int period)
    : id_(parseType(type)), period_(period) {
  require(id_ == AnchorReturnTypeId::EveryN, "only EveryN takes a period, and '{}' was given one",
          type);
  require(period > 0, "an anchor's period must be positive, but is {}", period);
}

int AnchorReturnType::rp() const {
  require(id_ == AnchorReturnTypeId::EveryN, "an anchor of type {} has no period", str());
  return period_;
}

std::string AnchorReturnType::str() const { return std::string(typeNames[static_cast<int>(id_)]); }

DataFlow::DataFlow(int batchesPerStep, AnchorReturnTypeMap anchors)
    : batchesPerStep_(batchesPerStep), anchors_(std::move(anchors)) {
  require(batchesPerStep > 0, "batchesPerStep must be positive, but is {}", batchesPerStep);
  for (const auto& [id, type] : anchors_) {
    if (type.id() != AnchorReturnTypeId::EveryN) continue;
    require(batchesPerStep % type.rp() == 0,
            "the period of anchor '{}' is {}, which does not divide batchesPerStep, {}", id,
            type.rp(), batchesPerStep);
  }
}

DataFlow::DataFlow(int batchesPerStep, const std::vector<TensorId>& anchors,
                   const AnchorReturnType& type)
    : DataFlow(batchesPerStep, withType(anchors, type)) {}

std::vector<TensorId> DataFlow::anchors() const {
  std::vector<TensorId> ids;
  ids.reserve(anchors_.size());
  for (const auto& [id, type] : anchors_) ids.push_back(id);
  return ids;
}

const AnchorReturnType& DataFlow::art(const TensorId& id) const {
  require(isAnchored(id), "'{}' is not an anchor", id);
  return anchors_.at(id);
}

}  // namespace popart
