// The session options that tune an IPU. Programs may set them, and none has any effect.

#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace popart {

enum class MeanReductionStrategy { Running, Post };
enum class MergeVarUpdateType { None, All, AutoLoose, AutoTight };
enum class TensorStorage { OnChip, OffChip };
enum class ReplicatedTensorSharding { Off, On };
enum class ExecutionPhaseIOSchedule { Preload, OnDemand };
enum class ExecutionPhaseSchedule { Interleaving, Batch, BatchClusteredIO };
enum class BatchSerializationTransformContext { Fwd, Bwd };
enum class BatchSerializationMethod { UnrollDynamic, UnrollStatic, Loop };
enum class BatchSerializationBatchSchedule { Scheduler, Isomorphic, OverlapOnIo, OverlapOnCompute };

struct TensorLocation {
  TensorLocation(TensorStorage where = TensorStorage::OnChip,
                 ReplicatedTensorSharding sharding = ReplicatedTensorSharding::Off)
      : storage(where), replicatedTensorSharding(sharding) {}

  TensorStorage storage;
  ReplicatedTensorSharding replicatedTensorSharding;
};

struct TensorLocationSettings {
  TensorLocationSettings(TensorLocation where = {}, int forOffChip = 2, int forSharding = 8192)
      : location(where),
        minElementsForOffChip(forOffChip),
        minElementsForReplicatedTensorSharding(forSharding) {}

  TensorLocation location;
  int minElementsForOffChip;
  int minElementsForReplicatedTensorSharding;
};

struct ExecutionPhaseSettings {
  int phases = 0;
  int stages = 2;
  ExecutionPhaseIOSchedule weightIOSchedule = ExecutionPhaseIOSchedule::Preload;
  ExecutionPhaseIOSchedule activationIOSchedule = ExecutionPhaseIOSchedule::Preload;
  ExecutionPhaseIOSchedule optimizerStateIOSchedule = ExecutionPhaseIOSchedule::OnDemand;
  ExecutionPhaseIOSchedule accumulatorIOSchedule = ExecutionPhaseIOSchedule::Preload;
  ExecutionPhaseSchedule schedule = ExecutionPhaseSchedule::Interleaving;
};

struct BatchSerializationSettings {
  int factor = 0;
  bool concatOnVirtualGraphChange = true;
  bool concatOnExecutionPhaseChange = true;
  bool concatOnPipelineStageChange = true;
  BatchSerializationTransformContext transformContext = BatchSerializationTransformContext::Fwd;
  BatchSerializationMethod method = BatchSerializationMethod::UnrollDynamic;
  BatchSerializationBatchSchedule batchSchedule = BatchSerializationBatchSchedule::Isomorphic;
};

struct IpuTuning {
  // The size of code, and the form of the IR.
  bool enableOutlining = true;
  bool enableOutliningCopyCostPruning = true;
  float outlineThreshold = 1;
  bool explicitRecomputation = false;
  bool enableExplicitMainLoops = false;
  bool useHostCopyOps = false;
  bool aliasZeroCopy = false;
  MergeVarUpdateType mergeVarUpdate = MergeVarUpdateType::None;
  std::int64_t mergeVarUpdateMemThreshold = 1'000'000;

  // Memory and transfers.
  int numIOTiles = 0;
  bool enablePrefetchDatastreams = true;
  bool rearrangeAnchorsOnHost = true;
  ExecutionPhaseSettings executionPhaseSettings;
  TensorLocationSettings activationTensorLocationSettings;
  TensorLocationSettings weightTensorLocationSettings;
  TensorLocationSettings optimizerStateTensorLocationSettings;
  TensorLocationSettings accumulatorTensorLocationSettings;

  // On an IPU these change only how results are rounded.
  std::map<std::string, std::string> convolutionOptions;
  std::string partialsTypeMatMuls;
  MeanReductionStrategy meanAccumulationAndReplicationReductionStrategy =
      MeanReductionStrategy::Post;
  BatchSerializationSettings batchSerializationSettings;

  // Modes of the IPU's hardware, which PopART's own CPU devices pass over too.
  bool enableStochasticRounding = false;
  bool enableFloatingPointChecks = false;

  // Compilation and diagnostics.
  bool enableEngineCaching = false;
  std::string cachePath = "session_cache";
  std::map<std::string, std::string> reportOptions;
  bool instrumentWithHardwareCycleCounter = false;
  bool opxModifyChecking = false;
  int firstDotOp = 0;
  int finalDotOp = 10'000;

  void enableExplicitIR(bool enable) {
    explicitRecomputation = enableExplicitMainLoops = useHostCopyOps = enable;
  }
};

}  // namespace popart
