// MPI moves the bytes, and Maps combine them. MPI's own reductions know no 16-bit floats, and
// choose their order by the network, so that a run would not repeat its bits.

#include "cpu/exchange.hpp"

#include <algorithm>
#include <utility>

#include "cpu/collective.hpp"

namespace abele::cpu {
namespace {

using program::Collective;

Operand operandOf(const Array& flat) { return {flat.bytes(), flat.type(), {flat.size()}, {1}}; }

std::int64_t sizeOf(const Exchange::Member& member) {
  return elementCount(member.bindings.front().inputs.front().shape);
}

/// Each rank combines its own replicas into a bucket, and is sent one slice of every rank's bucket.
/// It combines those in the order of the ranks, and sends the result to all.
class Bucket final : public Exchange {
 public:
  Bucket(std::vector<Member> members, ranks::Job& job, int channel)
      : Exchange(job, channel), members_(std::move(members)) {
    for (const Member& member : members_) offsets_.push_back(offsets_.back() + sizeOf(member));
    const DataType type = members_.front().bindings.front().inputs.front().type;
    bucket_ = Array(combiningType(type), {offsets_.back()});
    const auto sliceOf = [&](int rank) {
      return bucket_.rows(bucket_.size() * rank / job.size(),
                          bucket_.size() * (rank + 1) / job.size());
    };

    const Array own = sliceOf(job.rank());
    Phase scatter;
    Phase gather;
    Binding terms{.outputs = {operandOf(own)}};
    for (int rank = 0; rank < job.size(); ++rank) {
      const Array term = rank == job.rank() ? own : Array(own.type(), own.shape());
      terms.inputs.push_back(operandOf(term));
      if (rank == job.rank()) continue;
      scatter.sends.push_back({rank, sliceOf(rank)});
      scatter.receives.push_back({rank, term});
      gather.sends.push_back({rank, own});
      gather.receives.push_back({rank, sliceOf(rank)});
      termBytes_ += term.byteSize();
    }
    if (own.size() > 0) {
      const Collective& collective = *members_.front().collective;
      combine_ = makeCombiner(collective.reducer, terms,
                              collective.mean ? std::ssize(collective.peers) : 1);
      workspace_ = OwnedWorkspace(combine_->workspaceSize());
      scatter.after = [this] { combine_->run(workspace_); };
    }
    addPhase(std::move(scatter));
    addPhase(std::move(gather));
  }

  Kernels load(std::size_t member, int replica) const override {
    const auto& [collective, bindings] = members_[member];
    const std::int64_t size = sizeOf(members_[member]);
    const std::int64_t begin = size * replica / std::ssize(bindings);
    const std::int64_t count = size * (replica + 1) / std::ssize(bindings) - begin;
    Binding part{.outputs = {partOf(operandOf(bucket_), offsets_[member] + begin, count)},
                 .threads = bindings[replica].threads};
    for (const Binding& each : bindings)
      part.inputs.push_back(partOf(each.inputs[0], begin, count));
    Kernels kernels;
    if (count > 0) kernels.push_back(makeCombiner(collective->reducer, part));
    return kernels;
  }

  Kernels unload(std::size_t member, int replica) const override {
    const Binding& own = members_[member].bindings[replica];
    const std::int64_t size = sizeOf(members_[member]);
    Kernels kernels;
    kernels.push_back(
        makeCombiner(program::Reducer::None, {{partOf(operandOf(bucket_), offsets_[member], size)},
                                              {partOf(own.outputs[0], 0, size)},
                                              own.threads}));
    return kernels;
  }

  std::int64_t bufferBytes() const override { return bucket_.byteSize() + termBytes_; }

 private:
  std::vector<Member> members_;
  std::vector<std::int64_t> offsets_{0};
  Array bucket_;
  std::int64_t termBytes_ = 0;
  std::unique_ptr<Kernel> combine_;
  OwnedWorkspace workspace_{WorkspaceSize()};
};

/// Serves any Collective: each rank gets a copy of the input of every peer of its replicas.
class Copies final : public Exchange {
 public:
  Copies(Member member, ranks::Job& job, int channel)
      : Exchange(job, channel),
        member_(std::move(member)),
        first_(job.rank() * static_cast<int>(member_.bindings.size())) {
    const std::vector<std::vector<int>>& peers = member_.collective->peers;
    const auto each = static_cast<int>(member_.bindings.size());
    const auto needs = [&](int rank, int replica) {
      return std::any_of(peers.begin() + std::int64_t{rank} * each,
                         peers.begin() + std::int64_t{rank + 1} * each,
                         [&](const auto& list) { return std::ranges::count(list, replica) > 0; });
    };
    Phase phase;
    inputs_.resize(peers.size());
    for (int replica = 0; replica < std::ssize(peers); ++replica) {
      const int home = replica / each;
      if (home != job.rank() && !needs(job.rank(), replica)) continue;
      inputs_[replica] = Array(member_.bindings[0].inputs[0].type, {sizeOf(member_)});
      if (home != job.rank()) phase.receives.push_back({home, inputs_[replica]});
      for (int rank = 0; home == job.rank() && rank < job.size(); ++rank) {
        if (rank != home && needs(rank, replica)) phase.sends.push_back({rank, inputs_[replica]});
      }
    }
    addPhase(std::move(phase));
  }

  Kernels load(std::size_t /*member*/, int replica) const override {
    const Binding& own = member_.bindings[replica];
    Kernels kernels;
    kernels.push_back(
        makeCombiner(program::Reducer::None, {{partOf(own.inputs[0], 0, sizeOf(member_))},
                                              {operandOf(inputs_[first_ + replica])},
                                              own.threads}));
    return kernels;
  }

  Kernels unload(std::size_t /*member*/, int replica) const override {
    std::vector<Operand> inputs;
    for (const int peer : member_.collective->peers[first_ + replica]) {
      inputs.push_back(operandOf(inputs_[peer]));
    }
    const Binding& own = member_.bindings[replica];
    return makeOwnOutputKernels(*member_.collective, {inputs, own.outputs, own.threads},
                                first_ + replica);
  }

  std::int64_t bufferBytes() const override {
    std::int64_t bytes = 0;
    for (const Array& input : inputs_) bytes += input ? input.byteSize() : 0;
    return bytes;
  }

 private:
  Member member_;
  int first_;
  /// By replica of the job. Absent where this rank has no use for it.
  std::vector<Array> inputs_;
};

}  // namespace

bool Exchange::fitsBucket(const Collective& collective) {
  return collective.kind == Collective::Kind::AllReduce &&
         collective.peers.front().size() == collective.peers.size();
}

std::unique_ptr<Exchange> Exchange::of(std::vector<Member> members, ranks::Job& job, int channel) {
  if (fitsBucket(*members.front().collective)) {
    return std::make_unique<Bucket>(std::move(members), job, channel);
  }
  return std::make_unique<Copies>(std::move(members.front()), job, channel);
}

void Exchange::start() {
  round_ = job_.begin(channel_);
  phase_ = 0;
  post();
}

bool Exchange::advance() {
  while (round_ && job_.isDone(*round_)) {
    if (phases_[phase_].after) phases_[phase_].after();
    if (++phase_ < phases_.size()) {
      post();
    } else {
      round_.reset();
    }
  }
  return !round_;
}

void Exchange::post() { job_.post(*round_, phases_[phase_].sends, phases_[phase_].receives); }

}  // namespace abele::cpu
