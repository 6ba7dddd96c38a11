// The gradient of a loop is a loop that takes the same turns in reverse. Its body is the gradient
// of the first one's, and what that reads of a forward turn is collected there, or computed again.

#include <algorithm>
#include <map>
#include <ranges>

#include "graph/ir/backpropagation.hpp"
#include "graph/ir/copier.hpp"
#include "graph/ir/loop_op.hpp"
#include "graph/ir/schedule.hpp"

namespace abele {
namespace {

bool isZeros(Value value) {
  const Op* spread = value.producer("Expand");
  return (spread != nullptr ? Node(*spread).input() : value).scalar() == 0;
}

/// For the gradient of a lookup, the op that puts its updates among zeros.
const Op* scatterIntoZeros(Value term) {
  const Op* op = term.producer("AddAt");
  return op != nullptr && isZeros(op->inTensor(0)) ? op : nullptr;
}

/// Whether the loop adds to a value that it carries, and reads it for nothing else.
bool onlyAddsTo(const LoopOp& op, std::size_t index) {
  for (Value sum = op.parameter(index); op.isCarried(index) && sum->getConsumers().size() == 1;) {
    const Op& reader = *sum->getConsumers().front();
    const auto& inputs = reader.input->slots;
    const std::size_t place = std::ranges::find(inputs, sum.get()) - inputs.begin();
    if (std::ranges::count(inputs, sum.get()) > 1) return false;
    if (sum == op.result(index)) return true;
    const bool adds = place == 0 && (reader.opid.type == "Add" || reader.opid.type == "AddAt");
    if (asLoop(reader) != nullptr ? !onlyAddsTo(*asLoop(reader), place) : !adds) return false;
    sum = reader.outTensor(place);
  }
  return false;
}

/// If the term is what a loop or a branch has summed from zero, lets that start from `sum`. Only
/// the ops after `lastOuter` can have made the sum.
bool continuesSum(Value term, Value sum, popart::OpId lastOuter) {
  LoopOp* op = term->hasProducer() ? asLoop(*term->getProducer()) : nullptr;
  if (op == nullptr || term->isConstant()) return false;
  const auto& outputs = op->output->slots;
  const std::size_t index = std::ranges::find(outputs, term.get()) - outputs.begin();
  const auto isOuter = [&](Value x) {
    return !x->hasProducer() || x->getProducer()->id <= lastOuter;
  };
  if (!onlyAddsTo(*op, index) || !isZeros(op->inTensor(index)) || term.info() != sum.info() ||
      std::ranges::count(ancestors(sum, isOuter), op) > 0) {
    return false;
  }
  op->getGraph().setInput(op, index, sum.get());
  return true;
}

/// The same elements in the same order, as the op that computes them gives them.
Value beforeReshapes(Value value) {
  while (value.producer("Reshape") != nullptr || value.producer("Identity") != nullptr ||
         value.producer("Count") != nullptr)
    value = value->getProducer()->inTensor(0);
  return value;
}

class LoopGradient {
 public:
  LoopGradient(LoopOp& op, const Gradients& outputs)
      : op_(op),
        outputs_(outputs),
        forward_(schedule(op.body())),
        active_(activeTensors()),
        backward_(forward_, active_) {}

  Values make() {
    findCostlyValues();
    differentiateBody();
    for (std::size_t i = 1 + op_.carriedCount; i < op_.input->slots.size(); ++i) planSum(i);

    Values initial;
    for (const std::size_t i : carried_)
      initial.push_back(outputs_[i] ? outputs_[i] : zerosLike(op_.outTensor(i)));
    for (const auto& [i, terms] : summedInside_) {
      const Value input = op_.inTensor(i);
      initial.push_back(filled(op_.getGraph(), {computeType(input.type()), input.shape()}, 0));
    }
    const Turns turns{op_.room, op_.isFixed() ? Value() : op_.outTensor(0), !op_.backwards};
    reversed_ =
        &traceLoop(op_.getGraph(), turns, initial,
                   [this](Value number, const Values& state) { return turn(number, state); });

    Values gradients(op_.input->slots.size());
    std::size_t next = 1;
    for (const std::size_t i : carried_) gradients[i] = reversed_->outTensor(next++);
    for (const auto& [i, terms] : summedInside_)
      gradients[i] = cast(reversed_->outTensor(next++), op_.inInfo(i).dataType());
    for (const auto& [i, sum] : summedOutside_) gradients[i] = plus(gradients[i], sum());
    eraseBackwardOps();
    return gradients;
  }

 private:
  TensorSet activeTensors() const {
    TensorSet active;
    for (std::size_t i = 1; i < op_.input->slots.size(); ++i) {
      if (outputs_.isWanted(i)) active.insert(op_.parameter(i).get());
    }
    op_.addDependents(active, /*floatsOnly=*/true);
    return active;
  }

  /// Those that depend on earlier turns, on a product, on a loop or on a side effect.
  void findCostlyValues() {
    for (std::size_t i = 1; op_.isCarried(i); ++i) costly_.insert(op_.parameter(i).get());
    const auto isCostly = [&](const popart::Tensor* input) { return costly_.contains(input); };
    for (const Op* op : forward_) {
      if (op->definition->isProduct || asLoop(*op) != nullptr || !op->isPure() ||
          std::ranges::any_of(op->input->slots, isCostly)) {
        costly_.insert(op->output->slots.begin(), op->output->slots.end());
        costlyOps_.insert(op);
      }
    }
  }

  /// Whether the backward pass computes it again, rather than have it collected.
  bool isComputedAgain(Value value) const {
    if (!value->hasProducer()) return !costly_.contains(value.get());
    const Op& op = *value->getProducer();
    if (!costlyOps_.contains(&op)) return true;
    if (!op.isPure()) return false;
    // It has room for far more turns than it is likely to take.
    if (const LoopOp* inner = asLoop(op)) return inner->room < inner->most;
    return op.definition->isView && Node(op).input().size() <= 4 * value.size();
  }

  /// The carried values that a gradient reaches. Zeros for another could meet an infinity.
  void findCarriedGradients() {
    Values pending;
    TensorSet seen;
    const auto visit = [&](Value value) {
      if (active_.contains(value.get()) && seen.insert(value.get()).second)
        pending.push_back(value);
    };
    for (std::size_t i = 1; i < outputs_.size(); ++i) {
      if (outputs_[i]) visit(op_.isCarried(i) ? op_.parameter(i) : op_.result(i));
    }
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (value->hasProducer() && !value->getProducer()->definition->stopsGradients)
        std::ranges::for_each(value->getProducer()->input->slots, visit);
      for (std::size_t i = 1; !value->hasProducer() && op_.isCarried(i); ++i) {
        if (op_.parameter(i) != value) continue;
        carried_.push_back(i);
        visit(op_.result(i));
      }
    }
    std::ranges::sort(carried_);
  }

  /// Adds the gradient of one turn to the forward body, from which it is copied.
  void differentiateBody() {
    findCarriedGradients();
    for (std::size_t i = 1; i < outputs_.size(); ++i) {
      const Value result = op_.result(i);
      if (op_.isCarried(i) ? !std::ranges::binary_search(carried_, i) : !outputs_[i]) continue;
      const SettingsScope scope(backward_.mirrored(result.settings()));
      seeds_[i] = op_.body().addTensor({}, TensorType::ActGrad, result.info());
      if (active_.contains(result.get())) backward_.contribute(result, seeds_[i]);
    }
    backward_.run();
  }

  /// What all turns read gets the sum of their gradients. Where it can, that is left to one op on
  /// what the turns collect, which is faster than a small one in each.
  void planSum(std::size_t input) {
    for (const Value term : backward_.of(op_.parameter(input)).terms) {
      if (const auto sum = op_.isFixed() && op_.room > 1 ? sumOutside(term) : nullptr) {
        summedOutside_.emplace_back(input, sum);
      } else {
        summedInside_[input].push_back(term);
      }
    }
  }

  std::function<Value()> sumOutside(Value term) {
    // The dead rows of all turns would be summed too.
    if (const Value source = beforeReshapes(term);
        source->hasProducer() && source->getProducer()->definition->isCounted)
      return nullptr;
    if (const Op* product = term.producer("BatchedMatMul");
        product != nullptr && term.rank() == 2) {
      return
          [left = rowsOfAll(product->inTensor(0), 1), right = rowsOfAll(product->inTensor(1), 0)] {
            const Value first = transpose(left(), {1, 0});
            return batchedProduct(first, right());
          };
    }
    if (const Op* op = scatterIntoZeros(term)) {
      const Node scatter(*op);
      const std::int64_t axis = scatter.axis();
      if (beforeReshapes(scatter.input(1)) != op_.parameter(0) || scatter.input(1).size() != 1 ||
          term.shape()[axis] != op_.room) {
        return nullptr;
      }
      return [=, all = ofAllTurns(scatter.input(2))] {
        const Shape shape = pick(term.shape(), movingAxis(term.rank(), axis, 0));
        return transpose(reshape(all(), shape), movingAxis(term.rank(), 0, axis));
      };
    }
    // A bias beside a product, whose gradient is collected anyway.
    const Value sums = beforeReshapes(term);
    const Op* reduction = sums.producer("ReduceSum");
    if (reduction == nullptr || sums.rank() != reduction->inRank(0) ||
        !isFactorOfSum(reduction->inTensor(0))) {
      return nullptr;
    }
    return [=, all = ofAllTurns(reduction->inTensor(0))] {
      return reshape(sumTo(all(), sums.shape()), term.shape());
    };
  }

  /// Whether the gradient is a factor of one that is summed outside.
  bool isFactorOfSum(Value gradient) {
    return std::ranges::any_of(gradient->getConsumers(), [&](const Op* reader) {
      if (reader->opid.type != "BatchedMatMul" || reader->outInfo(0).rank() != 2) return false;
      for (std::size_t i = 1 + op_.carriedCount; i < op_.input->slots.size(); ++i) {
        if (std::ranges::count(backward_.of(op_.parameter(i)).terms, reader->outTensor(0)) > 0)
          return true;
      }
      return false;
    });
  }

  /// Gives a value of the body as all turns have it, once the reversed loop is made.
  std::function<Value()> ofAllTurns(Value value) {
    const Value base = beforeReshapes(value);
    const Shape shape = concatenated({op_.room}, value.shape());
    if (!isComputedAgain(base)) return [=, this] { return reshape(op_.collect(base), shape); };
    const std::size_t index = std::ranges::find(collected_, base) - collected_.begin();
    if (index == collected_.size()) collected_.push_back(base);
    return [=, this] {
      return reshape(reversed_->outTensor(1 + reversed_->carriedCount + index), shape);
    };
  }

  /// The same for a matrix, with the turns joined along one of its axes, which comes first.
  std::function<Value()> rowsOfAll(Value matrix, std::int64_t axis) {
    if (const Op* flip = matrix.producer("Transpose");
        flip != nullptr && Node(*flip).ints("perm", Axes{1, 0}) == Axes{1, 0}) {
      return rowsOfAll(flip->inTensor(0), 1 - axis);
    }
    return [=, this, all = ofAllTurns(matrix)] {
      return reshape(transpose(all(), {0, 1 + axis, 2 - axis}),
                     {op_.room * matrix.shape()[axis], matrix.shape()[1 - axis]});
    };
  }

  Turn turn(Value number, const Values& state) {
    const popart::OpId lastOuter = op_.getGraph().getOps().rbegin()->first;
    Copier copier(op_.getGraph(), [&](Value value) {
      return isComputedAgain(value) ? Value() : entryOf(op_.collect(value), number);
    });
    copier.bind(op_.parameter(0), number);
    for (std::size_t i = 1 + op_.carriedCount; i < op_.input->slots.size(); ++i)
      copier.bind(op_.parameter(i), op_.inTensor(i));
    auto carried = state.begin();
    for (const auto& [i, seed] : seeds_)
      copier.bind(seed, op_.isCarried(i) ? *carried++ : entryOf(outputs_[i], number));

    Values wanted = collected_;
    for (const std::size_t i : carried_) wanted.push_back(backward_.of(op_.parameter(i)).value);
    for (const auto& [i, terms] : summedInside_)
      wanted.insert(wanted.end(), terms.begin(), terms.end());
    const Values copies = copier.copy(wanted, printsOfGradients());

    auto copy = copies.begin() + std::ssize(collected_);
    Turn turn{.collected = {copies.begin(), copy}};
    for (std::size_t i = 0; i < carried_.size(); ++i, ++copy)
      turn.carried.push_back(*copy ? *copy : zerosLike(state[i]));
    for (const auto& [i, terms] : summedInside_) {
      Value sum = *carried++;
      for (const auto end = copy + std::ssize(terms); copy != end; ++copy) {
        // A branch that looks one row up then takes no time for the others either.
        const bool mayChange = (op_.room > 1 || !op_.isFixed()) &&
                               (*copy)->getConsumers().empty() &&
                               std::ranges::count(copies, *copy) == 1;
        sum = mayChange && continuesSum(*copy, sum, lastOuter) ? *copy : added(sum, *copy);
      }
      turn.carried.push_back(sum);
    }
    return turn;
  }

  /// A lookup's gradient goes straight into the sum, so that a turn does not touch all the table.
  static Value added(Value sum, Value term) {
    const Op* op = scatterIntoZeros(term);
    if (op == nullptr) return sum + widen(term);
    Values inputs = Node(*op).inputs();
    inputs[0] = sum;
    inputs[2] = widen(inputs[2]);
    return call(*op->definition, inputs, op->attributes);
  }

  /// The backward ops that have side effects.
  std::vector<Op*> printsOfGradients() const {
    std::vector<Op*> effects = op_.effects();
    std::erase_if(effects, [&](const Op* op) { return costlyOps_.contains(op); });
    return effects;
  }

  void eraseBackwardOps() const {
    const std::unordered_set<const Op*> forward(forward_.begin(), forward_.end());
    const std::vector<Op*> all = schedule(op_.body());
    for (Op* op : std::views::reverse(all)) {
      if (!forward.contains(op)) op_.body().eraseOp(op);
    }
  }

  LoopOp& op_;
  const Gradients& outputs_;
  std::vector<Op*> forward_;
  TensorSet active_;
  Backpropagation backward_;
  TensorSet costly_;
  std::unordered_set<const Op*> costlyOps_;

  /// The numbers of the carried values that have gradients.
  std::vector<std::size_t> carried_;
  /// By the number of a result, what stands for its gradient in the body.
  std::map<std::size_t, Value> seeds_;
  /// By the number of an input.
  std::map<std::size_t, Values> summedInside_;
  std::vector<std::pair<std::size_t, std::function<Value()>>> summedOutside_;
  /// What the reversed loop collects for those.
  Values collected_;
  LoopOp* reversed_ = nullptr;
};

}  // namespace

Values gradientOfLoop(const Node& node, const Gradients& outputs) {
  return LoopGradient(*asLoop(node.op()), outputs).make();
}

}  // namespace abele
