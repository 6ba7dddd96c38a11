#pragma once

#include <functional>
#include <string>
#include <vector>

#include "program/module.hpp"

namespace abele::compiler {

/// Builds one Map step that does the work of several, in order, over the same points and rows.
class MapComposer {
 public:
  using Filter = std::function<bool(const program::Region& output)>;

  MapComposer() = default;
  /// Starts with all of a Map step.
  explicit MapComposer(program::Step first);

  /// Appends the outputs of a Map step that pass `keep`, and what they need. An input that an
  /// earlier step wrote is taken from that step's expression, and not from memory.
  void append(const program::Step& step, const Filter& keep);
  void append(const program::Step& step);

  program::Step finish(std::string name) &&;

 private:
  program::Expression::Id valueOf(const program::Region& input);

  program::Map map_;
  std::vector<program::Region> inputs_;
  std::vector<program::Region> outputs_;
  std::optional<program::LiveRows> live_;
  program::Region liveCount_;
};

}  // namespace abele::compiler
