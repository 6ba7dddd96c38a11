#include "compiler/map_composer.hpp"

#include <algorithm>
#include <utility>

namespace abele::compiler {

using program::Expression;
using program::Map;
using program::Region;
using program::Step;

MapComposer::MapComposer(Step first)
    : map_(std::get<Map>(std::move(first.operation))),
      inputs_(std::move(first.inputs)),
      outputs_(std::move(first.outputs)),
      live_(first.live) {
  if (!live_) return;
  liveCount_ = std::move(inputs_.back());
  inputs_.pop_back();
}

void MapComposer::append(const Step& step, const Filter& keep) {
  const Map& map = *step.as<Map>();
  live_ = step.live;
  if (live_) liveCount_ = step.inputs.back();
  std::vector<std::size_t> kept;
  std::vector<Expression::Id> roots;
  for (std::size_t i = 0; i < step.outputs.size(); ++i) {
    if (!keep(step.outputs[i])) continue;
    kept.push_back(i);
    roots.push_back(map.results[i].node);
  }
  roots = map_.expression.splice(map.expression, roots,
                                 [&](std::int64_t index) { return valueOf(step.inputs[index]); });

  if (!map_.reduces()) map_.extent = {.outer = map.size()};
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const Region& output = step.outputs[kept[i]];
    const Map::Result result{roots[i], map.results[kept[i]].reducer};
    if (result.reducer != program::Reducer::None) map_.extent = map.extent;
    const auto earlier = std::ranges::find(outputs_, output);
    if (earlier != outputs_.end()) {
      map_.results[earlier - outputs_.begin()] = result;
    } else {
      outputs_.push_back(output);
      map_.results.push_back(result);
    }
  }
}

void MapComposer::append(const Step& step) {
  append(step, [](const Region&) { return true; });
}

Step MapComposer::finish(std::string name) && {
  if (live_) inputs_.push_back(liveCount_);
  return {std::move(map_), std::move(inputs_), std::move(outputs_), {}, std::move(name), live_};
}

Expression::Id MapComposer::valueOf(const Region& input) {
  const auto written = std::ranges::find(outputs_, input);
  if (written != outputs_.end()) return map_.results[written - outputs_.begin()].node;
  const std::int64_t index = std::ranges::find(inputs_, input) - inputs_.begin();
  if (index == std::ssize(inputs_)) inputs_.push_back(input);
  return map_.expression.input(index, input.type);
}

}  // namespace abele::compiler
