#pragma once

namespace popart {

/// Whether all replicas get the same data for an input, or each gets its own.
enum class ReplicatedStreamMode { Broadcast, Replicate };

// Hints for an IPU, with no effect on a CPU.
enum class TileSet { Compute, IO, Undefined };
enum class ExchangeStrategy { JustInTime, OverlapInnerLoop, OverlapLoops, OverlapStep };

/// How an input gets from the host to the device.
class InputSettings {
 public:
  InputSettings() = default;
  InputSettings(TileSet tiles, ExchangeStrategy strategy) : tileSet_(tiles), strategy_(strategy) {}
  InputSettings(ReplicatedStreamMode mode) : mode_(mode) {}

  TileSet tileSet() const { return tileSet_; }
  ExchangeStrategy exchangeStrategy() const { return strategy_; }
  ReplicatedStreamMode replicatedStreamMode() const { return mode_; }
  void setTileSet(TileSet tiles) { tileSet_ = tiles; }
  void setExchangeStrategy(ExchangeStrategy strategy) { strategy_ = strategy; }
  void setReplicatedStreamMode(ReplicatedStreamMode mode) { mode_ = mode; }

 private:
  TileSet tileSet_ = TileSet::Compute;
  ExchangeStrategy strategy_ = ExchangeStrategy::JustInTime;
  ReplicatedStreamMode mode_ = ReplicatedStreamMode::Replicate;
};

}  // namespace popart
