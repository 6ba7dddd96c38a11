#include "cpu/packings.hpp"

#include <algorithm>
#include <list>
#include <span>
#include <tuple>
#include <unordered_set>
#include <utility>

namespace abele::cpu {
namespace {

using program::Region;
using program::Step;

/// Sorts the inputs of products and convolutions into lists of equal regions. The two sides are
/// listed apart, since a kernel packs only one of them.
class ProductReads {
 public:
  void add(const Step& step) {
    if (step.as<program::MatMul>() == nullptr && step.as<program::Conv>() == nullptr) return;
    for (const Region& input : step.inputs) {
      const Place place{input.variable, input.offset, &input == step.inputs.data()};
      const auto [first, last] = open_.equal_range(place);
      auto same = std::find_if(first, last, [&](auto& i) { return *lists[i.second][0] == input; });
      if (same == last) {
        same = open_.emplace(place, lists.size());
        lists.emplace_back();
      }
      lists[same->second].push_back(&input);
    }
  }

  /// Later reads of the variable start new lists.
  void close(program::VariableId variable) {
    open_.erase(open_.lower_bound({variable, 0, false}),
                open_.lower_bound({variable + 1, 0, false}));
  }

  std::vector<std::vector<const Region*>> lists;

 private:
  using Place = std::tuple<program::VariableId, std::int64_t, bool>;

  std::multimap<Place, std::size_t> open_;
};

/// Runs its body with room for some packings, behind the body's own scratch.
class PackingScope final : public Kernel {
 public:
  PackingScope(std::list<Packings> operands, std::unique_ptr<Kernel> body)
      : operands_(std::move(operands)),
        body_(std::move(body)),
        start_(roundUp(body_->workspaceSize().sharedBytes, cacheLine)) {}

  WorkspaceSize workspaceSize() const override {
    WorkspaceSize size = body_->workspaceSize();
    size.sharedBytes = start_;
    for (const Packings& packings : operands_) size.sharedBytes += packings.bytes();
    return size;
  }

  void run(const Workspace& workspace) override {
    std::byte* next = workspace.shared() + start_;
    for (Packings& packings : operands_) {
      packings.moveTo(std::exchange(next, next + packings.bytes()));
    }
    body_->run(workspace);
  }

 private:
  std::list<Packings> operands_;
  std::unique_ptr<Kernel> body_;
  std::int64_t start_;
};

}  // namespace

Packing& Packings::inForm(const Shape& form, std::int64_t bytes) {
  if (forms_.contains(form)) return forms_.at(form);
  std::byte* const own =
      isLasting_ ? storage_.emplace_back(DataType::UINT8, Shape{bytes}).bytes() : nullptr;
  Packing& packing = forms_.try_emplace(form, bytes).first->second;
  packing.moveTo(own);
  return packing;
}

void Packings::moveTo(std::byte* storage) {
  for (auto& [form, packing] : forms_) {
    packing.moveTo(std::exchange(storage, storage + packing.bytes()));
  }
}

std::int64_t Packings::bytes() const {
  std::int64_t total = 0;
  for (const auto& [form, packing] : forms_) total += packing.bytes();
  return total;
}

std::int64_t Packings::currentBytes() const {
  std::int64_t total = 0;
  for (const auto& [form, packing] : forms_) total += packing.isCurrent() ? packing.bytes() : 0;
  return total;
}

std::unique_ptr<Kernel> PackingsByOperand::keepDuring(const program::Sequence& steps,
                                                      std::int64_t times, const Memory& memory,
                                                      const Bind& bind) {
  // Fewer uses would not repay the memory.
  constexpr std::int64_t often = 4;
  ProductReads reads;
  for (const Step& step : steps) {
    reads.add(step);
    const std::span one(&step, 1);
    forEachStep(one, [&](const Step& inner) {
      for (const Region& output : inner.outputs) reads.close(output.variable);
    });
  }
  std::erase_if(reads.lists, [&](const Reads& same) {
    return !lasts(*same[0]) && times * std::ssize(same) < often;
  });
  return keep(reads.lists, memory, bind);
}

std::unique_ptr<Kernel> PackingsByOperand::keepDuringLoop(const Step& loop, const Memory& memory,
                                                          const Bind& bind) {
  ProductReads reads;
  std::unordered_set<program::VariableId> written;
  bool callsHost = false;
  const std::span one(&loop, 1);
  forEachStep(one, [&](const Step& step) {
    reads.add(step);
    for (const Region& output : step.outputs) written.insert(output.variable);
    callsHost = callsHost || step.as<program::HostCall>() != nullptr;
  });
  // A loop that the host feeds runs a whole model, whose weights would take their memory again.
  if (callsHost) return bind();
  std::erase_if(reads.lists,
                [&](const Reads& same) { return written.contains(same[0]->variable); });
  return keep(reads.lists, memory, bind);
}

Packings* PackingsByOperand::of(const Region& input) const {
  const auto found = byInput_.find(&input);
  return found != byInput_.end() ? found->second : nullptr;
}

bool PackingsByOperand::lasts(const Region& input) const {
  return arena_ != nullptr &&
         module_.variables[input.variable].kind == program::Variable::Kind::Constant;
}

Packings* PackingsByOperand::lastingFor(const Operand& constant) {
  Shape key{reinterpret_cast<std::intptr_t>(constant.data), static_cast<int>(constant.type)};
  for (std::size_t axis = 0; axis < constant.shape.size(); ++axis) {
    // How often a batch repeats a matrix differs from one executor to the next.
    const bool repeats = constant.shape[axis] == 1 || constant.strides[axis] == 0;
    if (repeats && axis + 2 < constant.shape.size()) continue;
    key.insert(key.end(), {constant.shape[axis], constant.strides[axis]});
  }
  const auto make = [] { return std::make_unique<Packings>(/*isLasting=*/true); };
  return lasting_.insert(arena_->packedForms<Packings>(key, make)).first->get();
}

std::unique_ptr<Kernel> PackingsByOperand::keep(const std::vector<Reads>& operands,
                                                const Memory& memory, const Bind& bind) {
  std::list<Packings> passing;
  for (const Reads& reads : operands) {
    if (of(*reads[0]) != nullptr) continue;  // A loop around these steps keeps it.
    Packings* const packings = lasts(*reads[0]) ? lastingFor(memory.operandOf(*reads[0]))
                                                : &passing.emplace_back(/*isLasting=*/false);
    for (const Region* input : reads) byInput_[input] = packings;
  }
  std::unique_ptr<Kernel> kernel = bind();
  passing.remove_if([](const Packings& packings) { return packings.bytes() == 0; });
  if (passing.empty()) return kernel;
  return std::make_unique<PackingScope>(std::move(passing), std::move(kernel));
}

}  // namespace abele::cpu
