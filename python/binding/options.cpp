#include <pybind11/stl_bind.h>

#include "binding.hpp"
#include "popart/devicemanager.hpp"
#include "popart/patterns/patterns.hpp"
#include "popart/sessionoptions.hpp"

// So that options.engineOptions["key"] = value changes the options, and not a copy.
PYBIND11_MAKE_OPAQUE(std::map<std::string, std::string>)

namespace abele::python {
namespace {

using namespace popart;
using StringMap = std::map<std::string, std::string>;

constexpr const char* hint = "A hint for an IPU, with no effect on a CPU.";

StringMap stringified(const py::dict& options) {
  StringMap strings;
  for (const auto& [key, value] : options) strings[py::str(key)] = py::str(value);
  return strings;
}

void bindTuning(py::module_& module) {
  bindEnum<MeanReductionStrategy>(
      module, "MeanReductionStrategy", hint,
      {{"Running", MeanReductionStrategy::Running}, {"Post", MeanReductionStrategy::Post}});
  bindEnum<MergeVarUpdateType>(module, "MergeVarUpdateType", hint,
                               {{"Off", MergeVarUpdateType::None},
                                {"All", MergeVarUpdateType::All},
                                {"AutoLoose", MergeVarUpdateType::AutoLoose},
                                {"AutoTight", MergeVarUpdateType::AutoTight}});
  bindEnum<TensorStorage>(module, "TensorStorage", hint,
                          {{"OnChip", TensorStorage::OnChip}, {"OffChip", TensorStorage::OffChip}});
  bindEnum<ReplicatedTensorSharding>(
      module, "ReplicatedTensorSharding", hint,
      {{"Off", ReplicatedTensorSharding::Off}, {"On", ReplicatedTensorSharding::On}});
  bindEnum<ExecutionPhaseIOSchedule>(module, "ExecutionPhaseIOSchedule", hint,
                                     {{"Preload", ExecutionPhaseIOSchedule::Preload},
                                      {"OnDemand", ExecutionPhaseIOSchedule::OnDemand}});
  bindEnum<ExecutionPhaseSchedule>(
      module, "ExecutionPhaseSchedule", hint,
      {{"Interleaving", ExecutionPhaseSchedule::Interleaving},
       {"Batch", ExecutionPhaseSchedule::Batch},
       {"BatchClusteredIO", ExecutionPhaseSchedule::BatchClusteredIO}});
  bindEnum<BatchSerializationTransformContext>(module, "BatchSerializationTransformContext", hint,
                                               {{"Fwd", BatchSerializationTransformContext::Fwd},
                                                {"Bwd", BatchSerializationTransformContext::Bwd}});
  bindEnum<BatchSerializationMethod>(module, "BatchSerializationMethod", hint,
                                     {{"UnrollDynamic", BatchSerializationMethod::UnrollDynamic},
                                      {"UnrollStatic", BatchSerializationMethod::UnrollStatic},
                                      {"Loop", BatchSerializationMethod::Loop}});
  bindEnum<BatchSerializationBatchSchedule>(
      module, "BatchSerializationBatchSchedule", hint,
      {{"Scheduler", BatchSerializationBatchSchedule::Scheduler},
       {"Isomorphic", BatchSerializationBatchSchedule::Isomorphic},
       {"OverlapOnIo", BatchSerializationBatchSchedule::OverlapOnIo},
       {"OverlapOnCompute", BatchSerializationBatchSchedule::OverlapOnCompute}});

  py::class_<TensorLocation>(module, "TensorLocation", hint)
      .def(py::init<TensorStorage, ReplicatedTensorSharding>(), "storage"_a = TensorStorage::OnChip,
           "replicatedTensorSharding"_a = ReplicatedTensorSharding::Off)
      .ABELE_FIELD(TensorLocation, storage)
      .ABELE_FIELD(TensorLocation, replicatedTensorSharding);

  const TensorLocationSettings locations;
  py::class_<TensorLocationSettings>(module, "TensorLocationSettings", hint)
      .def(py::init())
      .def(py::init<TensorLocation, int, int>(), "location"_a,
           "minElementsForOffChip"_a = locations.minElementsForOffChip,
           "minElementsForReplicatedTensorSharding"_a =
               locations.minElementsForReplicatedTensorSharding)
      .ABELE_FIELD(TensorLocationSettings, location)
      .ABELE_FIELD(TensorLocationSettings, minElementsForOffChip)
      .ABELE_FIELD(TensorLocationSettings, minElementsForReplicatedTensorSharding);

  py::class_<ExecutionPhaseSettings>(module, "ExecutionPhaseSettings", hint)
      .def(py::init())
      .ABELE_FIELD(ExecutionPhaseSettings, phases)
      .ABELE_FIELD(ExecutionPhaseSettings, stages)
      .ABELE_FIELD(ExecutionPhaseSettings, weightIOSchedule)
      .ABELE_FIELD(ExecutionPhaseSettings, activationIOSchedule)
      .ABELE_FIELD(ExecutionPhaseSettings, optimizerStateIOSchedule)
      .ABELE_FIELD(ExecutionPhaseSettings, accumulatorIOSchedule)
      .ABELE_FIELD(ExecutionPhaseSettings, schedule);

  py::class_<BatchSerializationSettings>(module, "BatchSerializationSettings", hint)
      .def(py::init())
      .ABELE_FIELD(BatchSerializationSettings, factor)
      .ABELE_FIELD(BatchSerializationSettings, concatOnVirtualGraphChange)
      .ABELE_FIELD(BatchSerializationSettings, concatOnExecutionPhaseChange)
      .ABELE_FIELD(BatchSerializationSettings, concatOnPipelineStageChange)
      .ABELE_FIELD(BatchSerializationSettings, transformContext)
      .ABELE_FIELD(BatchSerializationSettings, method)
      .ABELE_FIELD(BatchSerializationSettings, batchSchedule);
}

void bindSessionOptions(py::module_& module) {
  bindEnum<ReductionType>(module, "ReductionType", "How a loss or a gradient is reduced.",
                          {{"Sum", ReductionType::Sum},
                           {"Mean", ReductionType::Mean},
                           {"NoReduction", ReductionType::NoReduction}});
  bindEnum<VirtualGraphMode>(module, "VirtualGraphMode", "How ops are given to IPUs.",
                             {{"Off", VirtualGraphMode::Off},
                              {"Manual", VirtualGraphMode::Manual},
                              {"Auto", VirtualGraphMode::Auto},
                              {"ExecutionPhases", VirtualGraphMode::ExecutionPhases}});
  bindEnum<RecomputationType>(module, "RecomputationType",
                              "Which forward ops run again in the backward pass.",
                              {{"NoRecompute", RecomputationType::None},
                               {"Standard", RecomputationType::Standard},
                               {"NormOnly", RecomputationType::NormOnly},
                               {"Pipeline", RecomputationType::Pipeline},
                               {"RecomputeAll", RecomputationType::RecomputeAll}});
  bindEnum<SyntheticDataMode>(module, "SyntheticDataMode", "What stands in for the inputs.",
                              {{"Off", SyntheticDataMode::Off},
                               {"Zeros", SyntheticDataMode::Zeros},
                               {"RandomNormal", SyntheticDataMode::RandomNormal},
                               {"RandomUniform", SyntheticDataMode::RandomUniform}});
  bindEnum<GradientTensorTrackingMethod>(
      module, "GradientTensorTrackingMethod", "Which gradients automatic loss scaling watches.",
      {{"AllNonViewChangingGradientTensors",
        GradientTensorTrackingMethod::AllNonViewChangingGradientTensors},
       {"ConvAndMatmulGradients", GradientTensorTrackingMethod::ConvAndMatmulGradients},
       {"GradientsOfUserSpecifiedTensors",
        GradientTensorTrackingMethod::GradientsOfUserSpecifiedTensors}});

  py::bind_map<StringMap>(module, "OptionMap").def(py::init(&stringified));
  py::implicitly_convertible<py::dict, StringMap>();

  using Scaling = AutomaticLossScalingSettings;
  const Scaling scaling;
  py::class_<Scaling>(module, "AutomaticLossScalingSettings",
                      "Halves the loss scale when too many FLOAT16 gradients come near overflow, "
                      "and else doubles it.")
      .def(py::init<bool, std::optional<std::vector<TensorId>>, float, float, int,
                    GradientTensorTrackingMethod>(),
           "enabled"_a = scaling.enabled, "toTrackTensors"_a = scaling.toTrackTensors,
           "binEdgeLocation"_a = scaling.binEdgeLocation,
           "thresholdUpperCountProportion"_a = scaling.thresholdUpperCountProportion,
           "updatePeriod"_a = scaling.updatePeriod,
           "gradientTensorTrackingMethod"_a = scaling.gradientTensorTrackingMethod)
      .ABELE_FIELD(Scaling, enabled)
      .ABELE_FIELD(Scaling, toTrackTensors)
      .ABELE_FIELD(Scaling, binEdgeLocation)
      .ABELE_FIELD(Scaling, thresholdUpperCountProportion)
      .ABELE_FIELD(Scaling, updatePeriod)
      .ABELE_FIELD(Scaling, gradientTensorTrackingMethod);

  py::class_<SessionOptions>(module, "SessionOptions", "How a session compiles and runs a model.")
      .def(py::init())
      .def("enableExplicitIR", &SessionOptions::enableExplicitIR, "enable"_a)
      .def("getAccumulationFactor", &SessionOptions::getAccumulationFactor)
      .def("getGlobalReplicationFactor", &SessionOptions::getGlobalReplicationFactor)
      .def("autoRecomputationEnabled", &SessionOptions::autoRecomputationEnabled)
      .ABELE_FIELD(SessionOptions, constantWeights)
      .ABELE_FIELD(SessionOptions, enableGradientAccumulation)
      .ABELE_FIELD(SessionOptions, accumulationFactor)
      .ABELE_FIELD(SessionOptions, enableReplicatedGraphs)
      .ABELE_FIELD(SessionOptions, replicatedGraphCount)
      .ABELE_FIELD(SessionOptions, enableDistributedReplicatedGraphs)
      .ABELE_FIELD(SessionOptions, globalReplicationFactor)
      .ABELE_FIELD(SessionOptions, globalReplicaOffset)
      .ABELE_FIELD(SessionOptions, accumulationAndReplicationReductionType)
      .ABELE_FIELD(SessionOptions, virtualGraphMode)
      .ABELE_FIELD(SessionOptions, enablePipelining)
      .ABELE_FIELD(SessionOptions, autoRecomputation)
      .ABELE_FIELD(SessionOptions, automaticLossScalingSettings)
      .ABELE_FIELD(SessionOptions, mixedPrecision)
      .ABELE_FIELD(SessionOptions, syntheticDataMode)
      .ABELE_FIELD(SessionOptions, groupNormStridedChannelGrouping)
      .ABELE_FIELD(SessionOptions, disableOptimizerStateTensorStreams)
      // Frozen, since a change to a copy would be lost.
      .def_property(
          "dotChecks",
          [](const SessionOptions& self) { return py::frozenset(py::cast(self.dotChecks)); },
          [](SessionOptions& self, const decltype(SessionOptions::dotChecks)& checks) {
            self.dotChecks = checks;
          })
      .ABELE_FIELD(SessionOptions, logDir)
      .ABELE_FIELD(SessionOptions, engineOptions)
      .ABELE_FIELD(SessionOptions, enableOutlining)
      .ABELE_FIELD(SessionOptions, enableOutliningCopyCostPruning)
      .ABELE_FIELD(SessionOptions, outlineThreshold)
      .ABELE_FIELD(SessionOptions, explicitRecomputation)
      .ABELE_FIELD(SessionOptions, enableExplicitMainLoops)
      .ABELE_FIELD(SessionOptions, useHostCopyOps)
      .ABELE_FIELD(SessionOptions, aliasZeroCopy)
      .ABELE_FIELD(SessionOptions, mergeVarUpdate)
      .ABELE_FIELD(SessionOptions, mergeVarUpdateMemThreshold)
      .ABELE_FIELD(SessionOptions, numIOTiles)
      .ABELE_FIELD(SessionOptions, enablePrefetchDatastreams)
      .ABELE_FIELD(SessionOptions, rearrangeAnchorsOnHost)
      .ABELE_FIELD(SessionOptions, executionPhaseSettings)
      .ABELE_FIELD(SessionOptions, activationTensorLocationSettings)
      .ABELE_FIELD(SessionOptions, weightTensorLocationSettings)
      .ABELE_FIELD(SessionOptions, optimizerStateTensorLocationSettings)
      .ABELE_FIELD(SessionOptions, accumulatorTensorLocationSettings)
      .ABELE_FIELD(SessionOptions, convolutionOptions)
      .ABELE_FIELD(SessionOptions, partialsTypeMatMuls)
      .ABELE_FIELD(SessionOptions, meanAccumulationAndReplicationReductionStrategy)
      .ABELE_FIELD(SessionOptions, batchSerializationSettings)
      .ABELE_FIELD(SessionOptions, enableStochasticRounding)
      .ABELE_FIELD(SessionOptions, enableFloatingPointChecks)
      .ABELE_FIELD(SessionOptions, enableEngineCaching)
      .ABELE_FIELD(SessionOptions, cachePath)
      .ABELE_FIELD(SessionOptions, reportOptions)
      .ABELE_FIELD(SessionOptions, instrumentWithHardwareCycleCounter)
      .ABELE_FIELD(SessionOptions, opxModifyChecking)
      .ABELE_FIELD(SessionOptions, firstDotOp)
      .ABELE_FIELD(SessionOptions, finalDotOp)
      .ABELE_FIELD(SessionOptions, explicitRecomputation);
}

void bindPatterns(py::module_& module) {
  bindEnum<PatternsLevel>(module, "PatternsLevel",
                          "Default and All enable every pattern, and the others none.",
                          {{"NoPatterns", PatternsLevel::NoPatterns},
                           {"Minimal", PatternsLevel::Minimal},
                           {"Default", PatternsLevel::Default},
                           {"All", PatternsLevel::All}});

  constexpr auto itself = py::return_value_policy::reference;
  py::class_<Patterns>(module, "Patterns", "Chooses the rewrites that make a model faster.")
      .def(py::init<PatternsLevel>(), "level"_a = PatternsLevel::Default)
      .def(py::init<const std::vector<std::string>&>(), "patterns"_a)
      .def_static("getAllPreAliasPatternNames", &Patterns::getAllPreAliasPatternNames)
      .def("enablePattern", &Patterns::enablePattern, "name"_a, "enable"_a, itself)
      .def("isPatternEnabled", &Patterns::isPatternEnabled, "name"_a)
      .def("enableInPlace", &Patterns::enableInPlace, "enable"_a, itself)
      .def("enableRuntimeAsserts", &Patterns::enableRuntimeAsserts, "enable"_a, itself)
      .def_property("InPlace", &Patterns::isInPlaceEnabled, &Patterns::enableInPlace);
}

void bindDevices(py::module_& module) {
  bindEnum<DeviceType>(module, "DeviceType", "What a device stands in for.",
                       {{"IpuModel", DeviceType::IpuModel},
                        {"Cpu", DeviceType::Cpu},
                        {"Ipu", DeviceType::Ipu},
                        {"OfflineIpu", DeviceType::OfflineIpu},
                        {"Sim", DeviceType::Sim}});
  bindEnum<SyncPattern>(module, "SyncPattern", hint,
                        {{"Full", SyncPattern::Full},
                         {"SinglePipeline", SyncPattern::SinglePipeline},
                         {"ReplicaAndLadder", SyncPattern::ReplicaAndLadder}});
  bindEnum<DeviceConnectionType>(module, "DeviceConnectionType", "When a device is attached.",
                                 {{"Always", DeviceConnectionType::Always},
                                  {"OnDemand", DeviceConnectionType::OnDemand},
                                  {"Never", DeviceConnectionType::Never}});
  bindEnum<DeviceSelectionCriterion>(
      module, "DeviceSelectionCriterion", hint,
      {{"First", DeviceSelectionCriterion::First}, {"Random", DeviceSelectionCriterion::Random}});

  py::class_<DeviceInfo, std::shared_ptr<DeviceInfo>>(
      module, "DeviceInfo", "This machine's CPU. Its IPUs are shares of the cores.")
      .def_property_readonly("type", &DeviceInfo::getType)
      .def_property_readonly("id", &DeviceInfo::getId)
      .def_property_readonly("numIpus", &DeviceInfo::getNumIpus)
      .def_property_readonly("tilesPerIPU", &DeviceInfo::getTilesPerIPU)
      .def_property_readonly("connectionType", &DeviceInfo::getConnectionType)
      .def_property_readonly("isAttached", &DeviceInfo::isAttached)
      .def("attach", &DeviceInfo::attach)
      .def("detach", &DeviceInfo::detach)
      .def("__enter__", [](std::shared_ptr<DeviceInfo> self) { return self; })
      .def("__exit__", [](DeviceInfo& self, const py::args&) { self.detach(); })
      .def("__repr__", &DeviceInfo::toString);

  const auto withOptions = [](auto create) {
    return [create](const DeviceManager& self, const py::dict& options) {
      return (self.*create)(stringified(options));
    };
  };
  const py::arg_v options = "options"_a = py::dict();
  const py::arg_v numIpus = "numIpus"_a = 1;
  const py::arg_v tiles = "tilesPerIpu"_a = 0;
  const py::arg_v pattern = "pattern"_a = SyncPattern::Full;
  const py::arg_v connection = "connectionType"_a = DeviceConnectionType::Always;
  py::class_<DeviceManager> manager(module, "DeviceManager",
                                    "Makes devices, with any number of IPUs.");
  manager.def(py::init())
      .def("createCpuDevice", &DeviceManager::createCpuDevice)
      .def("createIpuModelDevice", withOptions(&DeviceManager::createIpuModelDevice), options)
      .def("createSimDevice", withOptions(&DeviceManager::createSimDevice), options)
      .def("createOfflineIPUDevice", withOptions(&DeviceManager::createOfflineIPUDevice), options)
      .def("enumerateDevices", &DeviceManager::enumerateDevices, pattern, numIpus,
           "deviceType"_a = DeviceType::Ipu, connection, tiles)
      .def("setOnDemandAttachTimeout", &DeviceManager::setOnDemandAttachTimeout, "attachTimeout"_a);
  for (const char* name : {"acquireAvailableDevice", "tryAcquireAvailableDevice"}) {
    manager.def(name, &DeviceManager::acquireAvailableDevice, numIpus, tiles, pattern, connection,
                "selectionCriterion"_a = DeviceSelectionCriterion::First);
  }
  manager.def("acquireDeviceById", &DeviceManager::acquireDeviceById, "id"_a, pattern, connection);
}

}  // namespace

void bindOptions(py::module_& module) {
  bindTuning(module);
  bindSessionOptions(module);
  bindPatterns(module);
  bindDevices(module);
}

}  // namespace abele::python
