#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "popart/iarray.hpp"
#include "popart/voiddata.hpp"

namespace popart {

/// Where a run gets its inputs and puts its anchors, one micro-batch of one replica at a time.
class IStepIO {
 public:
  /// All that a run moves, by tensor.
  using Transfers = std::map<TensorId, TensorInfo>;

  virtual ~IStepIO() = default;

  /// The next `numElements` of an input. They must stay valid until inComplete.
  virtual ConstVoidData in(const TensorId& id, std::int64_t numElements, bool prefetch) = 0;
  virtual void inComplete(const TensorId& id, std::int64_t numElements) = 0;
  /// Room for the next `numElements` of an anchor. They are written by the time of outComplete.
  virtual MutableVoidData out(const TensorId& id, std::int64_t numElements) = 0;
  virtual void outComplete(const TensorId& id) = 0;

  /// Called before a run moves anything, so that a wrong buffer can stop it with nothing changed.
  virtual void beginRun(const Transfers& /*inputs*/, const Transfers& /*anchors*/) {}

  /// When off, a buffer may hold any whole number of micro-batches. Each run goes on where the last
  /// one stopped, and wraps around at the end.
  void enableRuntimeAsserts(bool enabled) { runtimeAsserts_ = enabled; }
  bool runtimeAssertsEnabled() const { return runtimeAsserts_; }

 private:
  bool runtimeAsserts_ = true;
};

/// Buffers that hold all the micro-batches of a run. The arrays must outlive it.
class StepIO : public IStepIO {
 public:
  StepIO(const std::map<TensorId, IArray&>& inputs, const std::map<TensorId, IArray&>& outputs);

  ConstVoidData in(const TensorId& id, std::int64_t numElements, bool prefetch) override;
  void inComplete(const TensorId& id, std::int64_t numElements) override;
  MutableVoidData out(const TensorId& id, std::int64_t numElements) override;
  void outComplete(const TensorId& /*id*/) override {}
  void beginRun(const Transfers& inputs, const Transfers& anchors) override;

 private:
  struct Buffer {
    IArray* array;
    std::int64_t position = 0;

    MutableVoidData peek(const TensorId& id, std::int64_t count) const;
    void advance(std::int64_t count);
  };
  using Buffers = std::map<TensorId, Buffer>;

  void check(Buffers& buffers, const Transfers& transfers, const char* role) const;

  Buffers inputs_;
  Buffers outputs_;
};

/// Asks functions for each micro-batch, as it is needed.
class StepIOCallback : public IStepIO {
 public:
  using InputCallback = std::function<ConstVoidData(TensorId, bool prefetch)>;
  using InputCompleteCallback = std::function<void(TensorId)>;
  using OutputCallback = std::function<MutableVoidData(TensorId)>;
  using OutputCompleteCallback = std::function<void(TensorId)>;

  StepIOCallback(InputCallback input, InputCompleteCallback inputComplete, OutputCallback output,
                 OutputCompleteCallback outputComplete)
      : input_(std::move(input)),
        inputComplete_(std::move(inputComplete)),
        output_(std::move(output)),
        outputComplete_(std::move(outputComplete)) {}

  ConstVoidData in(const TensorId& id, std::int64_t, bool prefetch) override {
    return input_(id, prefetch);
  }
  void inComplete(const TensorId& id, std::int64_t) override { inputComplete_(id); }
  MutableVoidData out(const TensorId& id, std::int64_t) override { return output_(id); }
  void outComplete(const TensorId& id) override { outputComplete_(id); }

 private:
  InputCallback input_;
  InputCompleteCallback inputComplete_;
  OutputCallback output_;
  OutputCompleteCallback outputComplete_;
};

/// The caller's buffers for Session::readWeights and writeWeights.
class WeightsIO {
 public:
  void insert(const TensorId& id, const MutableVoidData& buffer) { buffers_[id] = buffer; }
  bool contains(const TensorId& id) const { return buffers_.count(id) != 0; }
  const std::map<TensorId, MutableVoidData>& buffers() const { return buffers_; }

 private:
  std::map<TensorId, MutableVoidData> buffers_;
};

using IWeightsIO = WeightsIO;

}  // namespace popart
