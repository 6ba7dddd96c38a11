#include "popart/session.hpp"
#include "popart/tensornames.hpp"
#include "step_io.hpp"

namespace abele::python {
namespace {

using namespace popart;

struct SharedSession {
  std::unique_ptr<Session> session;
  /// The same for all sessions that share weights.
  std::shared_ptr<Turns> turns = std::make_shared<Turns>("a session");

  template <class Work>
  auto inTurn(const Work& work) {
    const std::shared_ptr<Turns> kept = turns;
    const Turn turn(*kept);
    return work(*session);
  }
};

/// Binds a method of Session whose arguments no other thread can change.
template <class Result, class... Arguments>
auto inTurn(Result (Session::*method)(Arguments...)) {
  return [method](SharedSession& self, Arguments... arguments) {
    return self.inTurn([&](Session& session) { return (session.*method)(arguments...); });
  };
}

template <class Result, class... Arguments>
auto inTurn(Result (Session::*method)(Arguments...) const) {
  return [method](SharedSession& self, Arguments... arguments) {
    return self.inTurn([&](Session& session) { return (session.*method)(arguments...); });
  };
}

/// The caller's arrays for readWeights and writeWeights.
struct WeightArrays {
  explicit WeightArrays(NamedObjects weights) : objects(std::move(weights)) {
    for (const auto& [id, object] : objects) toArray(id, object, Access::ReadInPlace);
  }

  template <class Method>
  void passTo(SharedSession& self, Method method, Access access) const {
    std::vector<Array> held;
    WeightsIO io;
    for (const auto& [id, object] : objects) {
      const Array& array = held.emplace_back(toArray(id, object, access));
      io.insert(id, {array.bytes(), {array.type(), array.shape()}});
    }
    self.inTurn([&](Session& session) { (session.*method)(io); });
  }

  NamedObjects objects;
};

// The settings are copied, since another thread may change them once the GIL is released.
// NOLINTBEGIN(performance-unnecessary-value-param)
SharedSession makeSession(const py::bytes& model, DataFlow dataFlow, const TensorId& loss,
                          std::optional<const Optimizer*> optimizer,
                          std::shared_ptr<DeviceInfo> device, InputShapeInfo shapes,
                          Patterns patterns, SessionOptions options, const std::string& name) {
  const std::string source = model;
  const std::unique_ptr<Optimizer> rule = optimizer ? (*optimizer)->clone() : nullptr;
  const py::gil_scoped_release released;
  if (!rule) {
    return {InferenceSession::createFromOnnxModel(source, dataFlow, device, shapes, options,
                                                  patterns, name)};
  }
  return {TrainingSession::createFromOnnxModel(source, dataFlow, loss, *rule, device, shapes,
                                               options, patterns, name)};
}
// NOLINTEND(performance-unnecessary-value-param)

void bindDataFlow(py::module_& module) {
  bindEnum<AnchorReturnTypeId>(module, "AnchorReturnTypeId", "The kinds of AnchorReturnType.",
                               {{"Final", AnchorReturnTypeId::Final},
                                {"EveryN", AnchorReturnTypeId::EveryN},
                                {"All", AnchorReturnTypeId::All},
                                {"Sum", AnchorReturnTypeId::Sum}});

  py::class_<AnchorReturnType>(module, "AnchorReturnType",
                               "Which of a tensor's values a run returns.")
      .def(py::init<const std::string&>(), "anchorReturnTypeString"_a = "All",
           "'Final', 'All' or 'Sum', in any case.")
      .def(py::init<const std::string&, int>(), "anchorReturnTypeString"_a, "returnPeriod"_a,
           "'EveryN': the last of each so many batches.")
      .def("id", &AnchorReturnType::id)
      .def("rp", &AnchorReturnType::rp, "The period of an EveryN anchor.")
      .def("__repr__", &AnchorReturnType::str);

  py::class_<DataFlow>(module, "DataFlow",
                       "How many batches one run takes, and which tensors (anchors) it returns.")
      .def(py::init<int, AnchorReturnTypeMap>(), "batchesPerStep"_a = 1,
           "anchorTensors"_a = py::dict())
      .def(py::init([](int batches, const std::vector<TensorId>& anchors,
                       const std::optional<AnchorReturnType>& type) {
             return DataFlow(batches, anchors, type.value_or(AnchorReturnType()));
           }),
           "batchesPerStep"_a, "anchorIds"_a, "anchorReturnType"_a = py::none())
      .def("batchesPerStep", &DataFlow::batchesPerStep)
      .def("anchors", &DataFlow::anchors)
      .def("nAnchors", &DataFlow::nAnchors)
      .def("isAnchored", &DataFlow::isAnchored, "id"_a)
      .def("art", &DataFlow::art, "id"_a, "An anchor's return type.");

  bindEnum<IrSerializationFormat>(module, "IrSerializationFormat", "The forms of a serialised IR.",
                                  {{"JSON", IrSerializationFormat::JSON}});

  py::class_<InputShapeInfo>(module, "InputShapeInfo",
                             "Types and shapes of inputs, in place of what the model states.")
      .def(py::init())
      .def("add", &InputShapeInfo::add, "id"_a, "info"_a)
      .def("has", &InputShapeInfo::has, "id"_a)
      .def("get", &InputShapeInfo::get, "id"_a);
}

void bindBuffers(py::module_& module) {
  py::class_<ArrayStepIO>(module, "PyStepIO",
                          "C-contiguous arrays that hold all the micro-batches of a run. They are "
                          "used in place, and kept alive.")
      .def(py::init<const NamedObjects&, const NamedObjects&>(), "inputs"_a, "outputs"_a)
      .def(
          "enableRuntimeAsserts",
          [](ArrayStepIO& self, bool enabled) {
            const Turn turn(self.turns);
            self.enableRuntimeAsserts(enabled);
          },
          "enabled"_a,
          "When off, an array may hold any whole number of micro-batches, and each run goes on "
          "where the last one stopped.");

  py::class_<WeightArrays>(module, "PyWeightsIO",
                           "C-contiguous arrays for readWeights and writeWeights, used in place.")
      .def(py::init<NamedObjects>(), "weights"_a);
}

void bindReservedNames(py::module_& module) {
#define ABELE_PREFIX(Name) module.def("reserved" #Name "Prefix", &reserved##Name##Prefix)
  ABELE_PREFIX(Gradient);
  ABELE_PREFIX(Accum);
  ABELE_PREFIX(Accl);
  ABELE_PREFIX(Accl1);
  ABELE_PREFIX(Accl2);
  ABELE_PREFIX(Accl3);
  ABELE_PREFIX(Step);
  ABELE_PREFIX(UpdatedVar);
  ABELE_PREFIX(Stashed);
  ABELE_PREFIX(Restored);
  ABELE_PREFIX(RandomSeed);
  ABELE_PREFIX(LossScaling);
  ABELE_PREFIX(DefaultScaledLearningRate0);
  ABELE_PREFIX(SpecificScaledLearningRate0);
#undef ABELE_PREFIX
  module.def("reservedFinalLossScaleId", &reservedFinalLossScaleId,
             "The loss scale in use, under automatic loss scaling.");
  module.def("reservedLossScaleUpdateFactorId", &reservedLossScaleUpdateFactorId);
  module.def("reservedFiniteGradientsId", &reservedFiniteGradientsId);
  module.def("reservedPrefixes", &reservedPrefixes,
             "What the names of a model's inputs and outputs may not contain.");
  module.def("reservedOptimizerStatePrefixes", &reservedOptimizerStatePrefixes,
             "The prefixes of the optimizer state that a saved model holds.");
  module.def("getGradId", &getGradId, "id"_a, "The id of a tensor's gradient.");
}

}  // namespace

void bindSessions(py::module_& module) {
  bindDataFlow(module);
  bindBuffers(module);
  bindReservedNames(module);

  py::class_<MemorySummary>(module, "MemorySummary",
                            "The memory that a prepared session has planned, for one replica.")
      .def_readonly("weightBytes", &MemorySummary::weightBytes)
      .def_readonly("optimizerBytes", &MemorySummary::optimizerBytes)
      .def_readonly("scratchBytes", &MemorySummary::scratchBytes)
      .def_readonly("persistentBytes", &MemorySummary::persistentBytes)
      .def_readonly("temporaryBytes", &MemorySummary::temporaryBytes);

  py::class_<Profile> profile(module, "Profile", "Where the time and the memory of one run go.");
  py::class_<Profile::Step>(profile, "Step", "A compiled step. Its figures are totals over a run.")
      .def_readonly("kind", &Profile::Step::kind)
      .def_readonly("nodes", &Profile::Step::nodes)
      .def_readonly("shapes", &Profile::Step::shapes)
      .def_readonly("runs", &Profile::Step::runs)
      .def_readonly("seconds", &Profile::Step::seconds)
      .def_readonly("operations", &Profile::Step::operations)
      .def_readonly("bytes", &Profile::Step::bytes)
      .def_readonly("liveBytes", &Profile::Step::liveBytes);
  profile.def_readonly("steps", &Profile::steps)
      .def_readonly("seconds", &Profile::seconds)
      .def_readonly("memory", &Profile::memory);

  py::class_<SharedSession>(module, "_Session")
      .def(py::init(&makeSession), "model"_a, "dataFlow"_a, "loss"_a, "optimizer"_a, "device"_a,
           "inputShapeInfo"_a, "patterns"_a, "options"_a, "name"_a)
      .def(
          "shareWeightsWith",
          [](SharedSession& self, SharedSession& other) {
            self.inTurn([&](Session& session) {
              session.shareWeightsWith(*other.session);
              const py::gil_scoped_acquire gil;
              self.turns = other.turns;
            });
          },
          "other"_a, "Uses the other's device copy of the weights. Call it before prepareDevice.")
      .def("prepareDevice", inTurn(&Session::prepareDevice),
           "Compiles the model, and allocates all the memory that runs will need.")
      .def("_run",
           [](SharedSession& self, ArrayStepIO& io) {
             self.inTurn([&](Session& session) {
               const std::scoped_lock lock(io.turns);
               session.run(io);
             });
           })
      .def("_runWithCallbacks",
           [](SharedSession& self, py::object callbacks) {
             CallbackStepIO io(std::move(callbacks));
             self.inTurn([&](Session& session) { session.run(io); });
           })
      .def("setRandomSeed", inTurn(&Session::setRandomSeed), "seedValue"_a,
           "The seed of dropout and other random ops, which otherwise comes from the clock.")
      .def("getRandomSeed", inTurn(&Session::getRandomSeed))
      .def("weightsFromHost", inTurn(&Session::weightsFromHost),
           "Copies the weights and the optimizer's state from the host to the device.")
      .def("weightsToHost", inTurn(&Session::weightsToHost),
           "Copies the weights and the optimizer's state from the device to the host.")
      .def(
          "readWeights",
          [](SharedSession& self, const WeightArrays& weights) {
            weights.passTo(self, &Session::readWeights, Access::WriteInPlace);
          },
          "weightsIo"_a, "Fills the arrays from the host's copy of the weights.")
      .def(
          "writeWeights",
          [](SharedSession& self, const WeightArrays& weights) {
            weights.passTo(self, &Session::writeWeights, Access::Read);
          },
          "weightsIo"_a, "Sets the host's copy of the weights.")
      .def("_resetHostWeights",
           [](SharedSession& self, const py::bytes& model, bool ignoreOthers) {
             const std::string source = model;
             self.inTurn([&](Session& session) { session.resetHostWeights(source, ignoreOthers); });
           })
      .def(
          "getModel",
          [](SharedSession& self, bool withState) {
            return py::bytes(self.inTurn(
                [&](Session& session) { return session.getModel(withState).serialize(); }));
          },
          "withOptimizerState"_a = false, "The serialised model, with the device's weights.")
      .def(
          "modelToHost",
          [](SharedSession& self, const std::filesystem::path& path) {
            self.inTurn([&](Session& session) { session.modelToHost(path); });
          },
          "fn"_a,
          "Saves the device's weights and the optimizer's state, and copies them to the host.")
      .def("_updateOptimizerFromHost",
           [](SharedSession& self, const Optimizer& optimizer) {
             const std::unique_ptr<Optimizer> rule = optimizer.clone();
             self.inTurn([&](Session& session) {
               dynamic_cast<TrainingSession&>(session).updateOptimizerFromHost(rule.get());
             });
           })
      .def("_serializeIr", inTurn(&Session::serializeIr), "format"_a = IrSerializationFormat::JSON)
      .def("getSummaryReport", inTurn(&Session::getSummaryReport),
           "The compiled steps, and the memory that variables take.")
      .def("getReport", inTurn(&Session::getReport),
           "The memory and the mean time of a run. It has steps only with the engine option "
           "debug.instrument.")
      .def(
          "getCycleCount", inTurn(&Session::getCycleCount), "id"_a = "",
          "The wall-clock time of the last run, in periods of 1.33 GHz. It says nothing of an IPU.")
      .def("getMemorySummary", inTurn(&Session::getMemorySummary))
      .def(
          "getIr", [](const SharedSession& self) { return &self.session->getIr(); },
          py::return_value_policy::reference_internal)
      .def("hasInfo", inTurn(&Session::hasInfo), "id"_a)
      .def("getInfo", inTurn(&Session::getInfo), "id"_a)
      .def("getAnchorInfo", inTurn(&Session::getAnchorInfo), "id"_a,
           "The buffer that a run needs for an anchor.");
}

}  // namespace abele::python
