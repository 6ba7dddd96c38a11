// Sizes that are known only at run time. One axis of a Value may be live: its size in the shape is
// a bound, and another Value counts the entries that exist. The rest are dead rows, which may hold
// anything. Ops pass a live axis on to their results, and take its count as their last input.
//
// A fixed axis never stands in for a live one, even if it has the size of the bound. Where the two
// meet, a run checks that the count is that size. So a formula marks what it makes from a shape.

#pragma once

#include <optional>
#include <string>

#include "graph/ir/value.hpp"

namespace abele {

struct Extent {
  std::int64_t axis = 0;
  /// INT64, of rank 0.
  Value count;
};

/// The first `count` entries of `x` along the axis, where `count` is one integer from 0 to the
/// axis's size. A constant count gives a fixed shape. A bound of 1 becomes 2, so that no live axis
/// broadcasts.
Value markLive(Value x, std::int64_t axis, Value count);
/// Absent if the shape is fixed.
std::optional<Extent> extentOf(Value x);

bool isLiveAlong(Value x, const Axes& axes);
/// Marks `x`, which was made from the shape of `model`, as that is marked.
Value withRowsOf(Value model, Value x);
inline Value zerosWithRowsOf(Value model) { return withRowsOf(model, zerosLike(model)); }

/// With a fixed shape, and with whatever the dead rows hold.
Value atBound(Value x);
/// With a fixed shape, and with this value in the dead rows.
Value withDeadRows(Value x, double fill);
/// With a fixed shape. A run fails unless the live axis has this size.
Value withFixedSize(Value x, std::int64_t size);

/// The true size of an axis, fixed or live, as an INT64 of rank 0.
Value sizeAlong(Value x, std::int64_t axis);
/// The product of several.
Value elementsAlong(Value x, const Axes& axes);
/// As iota, for an axis of `x`.
Value positionsAlong(Value x, std::int64_t axis);

/// Gives axes[i] of each values[i] one size, and returns its count if that is live. A run fails
/// unless their true sizes are equal. It passes over `noAxis`, and over a size of 1.
Value matchSizes(Values& values, const Axes& axes);
/// Whether two counts are sure to be equal.
bool isSameCount(Value a, Value b);

/// Gives `x`. A run that needs it fails unless the one BOOL holds, with the INT64 numbers in the
/// places of "{}" in the message.
Value checked(Value x, Value holds, const std::string& message, const Values& numbers = {});

/// The attributes of an op that `isCounted`: the live axis of each input and of the outputs, and
/// that of its steps' points. Any of them may be `noAxis`.
inline constexpr const char* liveInputsAttribute = "__live_inputs";
inline constexpr const char* liveOutputsAttribute = "__live_outputs";
inline constexpr const char* liveStepsAttribute = "__live_steps";

}  // namespace abele
