// What a step can do. An operation holds settings only: its operands are the step's.
// Unless an operation says otherwise, its outputs overlap neither its inputs nor each other.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/shape.hpp"
#include "program/expression.hpp"
#include "program/variable.hpp"

namespace abele::program {

/// Min and Max pass a NaN on. On BOOL they are "all" and "any".
enum class Reducer { None, Add, Multiply, Min, Max };

/// How a Map, a MatMul, a Gather or a Scatter works on fewer rows than its operands have room for.
///
/// The step has one more input, the last: one INT64 in [0, bound], which says how many rows are
/// live. Nothing in a dead row reaches a result or serves as an index. After the step the dead rows
/// of its outputs hold nothing worth keeping, as after a Discard, so a pass may take the step to
/// overwrite them. A Scatter keeps all of its table.
struct LiveRows {
  /// Where the rows lie among the step's points. A Map's lie first, so its live points are its
  /// first ones: it reduces within rows, or else its `outer` is 1. A MatMul's points are
  /// [batch..., M, N, K], and of the batch only the first axis can hold the rows. A Gather's points
  /// are its output's, and a Scatter's are its updates'.
  std::int64_t axis = 0;
  /// At least 2.
  std::int64_t bound = 0;

  bool operator==(const LiveRows&) const = default;
};

/// Element-wise work, and reductions of it. A copy and a fill are Maps too.
///
/// The expression is evaluated at points 0 to size() - 1. Each operand is walked in its own
/// row-major order, so operands agree in size but need not agree in shape. All inputs are read at a
/// point before any output is written there, so an output may be the very same region as an input.
struct Map {
  /// The points seen as [outer, reduced, inner]. A reduced output has outer * inner elements.
  ///
  /// The order in which a reduction combines values may depend on `reduced`, `inner` and the
  /// type, and on nothing else. That is why fusion, layout and threads change no bit of it.
  struct Extent {
    std::int64_t outer = 1;
    std::int64_t reduced = 1;
    std::int64_t inner = 1;

    bool operator==(const Extent&) const = default;
  };

  /// One per output, which has the node's type. 16-bit floats are reduced in float.
  struct Result {
    Expression::Id node;
    Reducer reducer = Reducer::None;
  };

  Expression expression;
  std::vector<Result> results;
  /// `reduced` exceeds 1 if and only if some result has a reducer.
  Extent extent;

  std::int64_t size() const { return extent.outer * extent.reduced * extent.inner; }
  bool reduces() const { return extent.reduced > 1; }
};

/// [batch..., M, K] times [batch..., K, N] gives [batch..., M, N], with any strides.
/// The inputs have one float type, and so has the output. 16-bit floats are summed in float.
struct MatMul {};

/// How a kernel slides over a field, per spatial axis. Padding is never negative.
/// Each axis of the output has (field + padding - (kernel - 1) * dilation - 1) / stride + 1
/// entries.
struct Window {
  Shape kernel;
  Shape stride;
  Shape dilation;
  Shape padLower;
  Shape padUpper;
};

/// A cross-correlation of any rank, on dense operands of one float type.
/// Activations are [batch, field..., channels], and weights [kernel..., inputs per group, outputs].
struct Conv {
  enum class Pass {
    /// (input, weights) gives the output.
    Forward,
    /// (output gradient, weights) gives the input's gradient.
    InputGradient,
    /// (output gradient, input) gives the weights' gradient.
    WeightGradient,
  };

  Pass pass = Pass::Forward;
  Window window;
  std::int64_t groups = 1;
};

/// Pooling of any rank, on dense [batch, field..., channels] operands of one float type.
/// Padding takes no part, and a window that holds nothing else gives 0.
///
/// Forward: (input) gives the output. Gradient: (output gradient) gives the input's gradient, and
/// for Max the inputs are (output gradient, input, output).
struct Pool {
  enum class Kind { Max, Sum, Average };
  /// Which of a window's equal maxima get its gradient.
  enum class Ties { All, Shared, First };

  Kind kind = Kind::Max;
  Window window;
  bool gradient = false;
  Ties ties = Ties::First;
};

/// What Gather and Scatter do with an index that is not in [0, n).
enum class OutOfRange {
  /// Throw an Error that names the step.
  Throw,
  /// Count one in [-n, 0) from the end, and throw for any other.
  FromEnd,
  /// Gather gives 0, and Scatter does nothing.
  Skip,
};

/// (table [n, shape...], integer indices [shape...]) gives out[i...] = table[indices[i...], i...].
/// Broadcasting the table and the indices makes this a lookup of rows, of elements or of slices.
struct Gather {
  OutOfRange outOfRange = OutOfRange::Throw;
};

/// (table [n, shape...], indices [shape...], updates [shape...]) combines updates[i...] into
/// table[indices[i...], i...], in row-major order. The output is the table itself, broadcast or
/// not.
struct Scatter {
  /// None overwrites.
  Reducer reducer = Reducer::None;
  OutOfRange outOfRange = OutOfRange::Throw;
};

/// Dense (keys [rows, n]) gives INT64 [rows, k]: where in its row each of the first k keys in order
/// lies. A Gather then fetches keys or a payload. Equal keys keep their order, and NaN is greatest.
struct Sort {
  bool descending = false;
};

/// Dense [outer, n, inner] gives its running sums along the middle axis, each with its own element.
/// The type is FLOAT, DOUBLE or a 64-bit integer.
struct Scan {};

/// Changes how the steps that run after it round and trap. A setting without a value stays as it
/// is, and an input, one UINT64, seeds the stochastic rounding. The compiler turns it into Maps.
struct SetFloatBehaviour {
  enum class HalfOverflow { Infinity, Saturate, NotANumber };

  std::optional<HalfOverflow> halfOverflow;
  std::optional<bool> stochasticRounding;
  std::optional<bool> trapInvalid;
  std::optional<bool> trapDivisionByZero;
  std::optional<bool> trapOverflow;
};

/// Throws an Error with faults[i - 1] if its first input, one number, is some i other than zero.
/// Further inputs, one INT64 each, take the places of "{}" in that text. It is never dropped.
struct Trap {
  std::vector<std::string> faults;
};

struct VertexSet;

/// Runs the user's own code (program/vertex_set.hpp). The inputs are the variables that it touches,
/// each whole and dense. The outputs are the first of the inputs again: those that it may write.
struct Vertices {
  std::shared_ptr<const VertexSet> set;
};

/// Gives each replica's one dense output from the one dense input of each of its peers. All
/// replicas must reach the same Collectives in the same order. The output may be the very same
/// region as the input of a reduction.
struct Collective {
  enum class Kind {
    /// The inputs, combined in the order of the peers. 16-bit floats are combined in float.
    AllReduce,
    /// Peer i of n gets the ith of n equal parts of that.
    ReduceScatter,
    /// The inputs end to end. With one peer each, it is a copy between replicas.
    AllGather,
  };

  Kind kind = Kind::AllReduce;
  /// By replica. For a reduction they are its group: itself, and others that have the same list.
  std::vector<std::vector<int>> peers;
  Reducer reducer = Reducer::None;
  /// Divides by the number of peers.
  bool mean = false;
};

/// Hands dense operands to a function of the host's. It is never dropped, and keeps its order among
/// other host calls, but for those of another replica or another body of a Parallel. Streams,
/// printing and timers are all host calls.
struct HostCall {
  std::int64_t function = 0;
};

/// Declares that the outputs, which are whole variables, hold nothing worth keeping.
/// It tells the compiler where the life of a variable that is written in parts begins.
struct Discard {};

/// Runs its one body `count` times.
struct Repeat {
  std::int64_t count = 0;
};

/// Runs body 0, stops if its one-element input is zero, runs body 1, and starts again.
struct While {};

/// Runs body i if its one-element integer or BOOL input equals cases[i], else the one further body.
struct Switch {
  std::vector<std::int64_t> cases;
};

/// Runs its bodies at the same time, each on an equal share of the device, or in any order.
/// No body writes what another touches.
struct Parallel {};

/// Runs its one body. Each of its steps falls into `count` parts (program/parts.hpp), and a part
/// touches nothing that another part of any of them writes. So each part may go through the whole
/// body by itself. Only the compiler makes these.
struct Parts {
  std::int64_t count = 1;
  /// How many parts may be under way at once.
  int lanes = 1;
  /// In ascending order: variables that no other step uses, and of which part i uses the ith of
  /// `count` equal runs. They have memory for one such run in each lane.
  std::vector<VariableId> locals;
};

using Operation =
    std::variant<Map, MatMul, Conv, Pool, Gather, Scatter, Sort, Scan, SetFloatBehaviour, Trap,
                 Vertices, Collective, HostCall, Discard, Repeat, While, Switch, Parallel, Parts>;

}  // namespace abele::program
