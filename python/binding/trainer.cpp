// abele.Trainer and abele.backend wrap these, and keep to one thread at a time.

#include "abele/trainer.hpp"

#include <pybind11/functional.h>
#include <pybind11/numpy.h>

#include "abele/new_model.hpp"
#include "abele/runner.hpp"
#include "arrays.hpp"
#include "core/byte_size.hpp"
#include "turns.hpp"

namespace abele::python {
namespace {

using Names = std::vector<std::string>;

Dataset makeDataset(const std::map<std::string, py::object>& objects,
                    const std::string& description) {
  Arrays arrays;
  for (const auto& [name, object] : objects) {
    arrays[name] = toArray(name.empty() ? description : name, object, Access::Read);
  }
  return Dataset(std::move(arrays), description);
}

template <class Work>
auto withoutGil(const Work& work) {
  const py::gil_scoped_release released;
  return work();
}

std::map<std::string, py::array> toNumpy(const Arrays& arrays) {
  std::map<std::string, py::array> converted;
  for (const auto& [name, array] : arrays) converted.emplace(name, python::toNumpy(array));
  return converted;
}

void bindData(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> released;

  py::class_<DataOptions>(module, "_DataOptions")
      .def(py::init())
      .ABELE_FIELD(DataOptions, labels)
      .ABELE_FIELD(DataOptions, targets)
      .ABELE_FIELD(DataOptions, ignore)
      .ABELE_FIELD(DataOptions, categorical)
      .ABELE_FIELD(DataOptions, rawNumbers)
      .ABELE_FIELD(DataOptions, decimalMark)
      .ABELE_FIELD(DataOptions, encoding)
      .ABELE_FIELD(DataOptions, imageSize)
      .ABELE_FIELD(DataOptions, resize)
      .ABELE_FIELD(DataOptions, mean)
      .ABELE_FIELD(DataOptions, deviation)
      .ABELE_FIELD(DataOptions, flip)
      .ABELE_FIELD(DataOptions, crop);

  py::class_<Dataset>(module, "_Dataset")
      .def(py::init(&makeDataset))
      .def_static(
          "load",
          [](const std::filesystem::path& path, const DataOptions& options) {
            return Dataset::load(path, options);
          },
          released)
      .def("size", &Dataset::size)
      .def("subset", &Dataset::subset)
      .def("split", &Dataset::split, released)
      .def("classNames", &Dataset::classNames, released)
      .def("withClassNames", &Dataset::withClassNames)
      .def("arrays",
           [](const Dataset& self) { return toNumpy(withoutGil([&] { return self.arrays(); })); });

  module.def("_newModel",
             [](bool convolves, const Shape& input, std::optional<std::int64_t> outputs,
                const Shape& hidden, const Shape& channels, const std::string& loss,
                std::uint64_t seed, const std::optional<Dataset>& data) {
               return py::bytes(withoutGil([&] {
                 return newModel(convolves ? ModelKind::ConvNet : ModelKind::Mlp,
                                 {input, outputs, hidden, channels, loss, seed}, data)
                     .serialize();
               }));
             });
}

}  // namespace

void bindTrainer(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> released;

  bindEnum<OptimizerKind>(module, "_OptimizerKind", "",
                          {{"sgd", OptimizerKind::Sgd},
                           {"adam", OptimizerKind::Adam},
                           {"adamw", OptimizerKind::AdamW}});

  py::class_<TrainerOptions>(module, "_TrainerOptions")
      .def(py::init())
      .ABELE_FIELD(TrainerOptions, loss)
      .ABELE_FIELD(TrainerOptions, output)
      .ABELE_FIELD(TrainerOptions, classAxis)
      .ABELE_FIELD(TrainerOptions, labelSmoothing)
      .ABELE_FIELD(TrainerOptions, ignoreIndex)
      .ABELE_FIELD(TrainerOptions, train)
      .ABELE_FIELD(TrainerOptions, freeze)
      .ABELE_FIELD(TrainerOptions, untie)
      .ABELE_FIELD(TrainerOptions, trainConstants)
      .ABELE_FIELD(TrainerOptions, classes)
      .ABELE_FIELD(TrainerOptions, loraRank)
      .ABELE_FIELD(TrainerOptions, loraAlpha)
      .ABELE_FIELD(TrainerOptions, loraWeights)
      .ABELE_FIELD(TrainerOptions, optimizer)
      .ABELE_FIELD(TrainerOptions, learningRate)
      .ABELE_FIELD(TrainerOptions, momentum)
      .ABELE_FIELD(TrainerOptions, weightDecay)
      .ABELE_FIELD(TrainerOptions, clipNorm)
      .ABELE_FIELD(TrainerOptions, batchSize)
      .ABELE_FIELD(TrainerOptions, seed)
      .ABELE_FIELD(TrainerOptions, threads)
      .ABELE_FIELD(TrainerOptions, accumulation)
      .ABELE_FIELD(TrainerOptions, pipelineStages)
      .ABELE_FIELD(TrainerOptions, replicas)
      .ABELE_FIELD(TrainerOptions, recompute)
      .ABELE_FIELD(TrainerOptions, memoryBudget)
      .ABELE_FIELD(TrainerOptions, precision);

  bindEnum<Schedule>(
      module, "_Schedule", "",
      {{"constant", Schedule::Constant}, {"cosine", Schedule::Cosine}, {"step", Schedule::Step}});
  bindEnum<Monitor>(module, "_Monitor", "",
                    {{"loss", Monitor::Loss}, {"accuracy", Monitor::Accuracy}});

  // Under the keywords of abele.Trainer.train, which its errors name.
  py::class_<RunOptions>(module, "_RunOptions")
      .def(py::init())
      .ABELE_FIELD(RunOptions, epochs)
      .ABELE_FIELD(RunOptions, schedule)
      .def_readwrite("warmup", &RunOptions::warmupSteps)
      .def_readwrite("min_lr", &RunOptions::minLearningRate)
      .def_readwrite("decay_every", &RunOptions::decayEvery)
      .def_readwrite("decay_factor", &RunOptions::decayFactor)
      .ABELE_FIELD(RunOptions, patience)
      .def_readwrite("keep_best", &RunOptions::keepBest)
      .ABELE_FIELD(RunOptions, monitor)
      .ABELE_FIELD(RunOptions, checkpoint)
      .def_readwrite("checkpoint_minutes", &RunOptions::checkpointMinutes)
      .ABELE_FIELD(RunOptions, resume)
      .def_readwrite("allow_changes", &RunOptions::allowChanges)
      .ABELE_FIELD(RunOptions, log);

  module.def("_parseByteSize", &parseByteSize);

  py::class_<MemoryPlan>(module, "_MemoryPlan")
      .ABELE_FIELD(MemoryPlan, microBatches)
      .ABELE_FIELD(MemoryPlan, microBatchSize)
      .ABELE_FIELD(MemoryPlan, recompute)
      .ABELE_FIELD(MemoryPlan, peakBytes)
      .ABELE_FIELD(MemoryPlan, changesBatchStatistics);

  py::class_<Metrics>(module, "_Metrics")
      .ABELE_FIELD(Metrics, loss)
      .ABELE_FIELD(Metrics, accuracy)
      .ABELE_FIELD(Metrics, samples)
      .ABELE_FIELD(Metrics, terms)
      .ABELE_FIELD(Metrics, seconds);

  py::class_<Progress>(module, "_Progress")
      .ABELE_FIELD(Progress, epoch)
      .ABELE_FIELD(Progress, training)
      .ABELE_FIELD(Progress, validation)
      .ABELE_FIELD(Progress, step)
      .ABELE_FIELD(Progress, learningRate)
      .ABELE_FIELD(Progress, lossScale)
      .ABELE_FIELD(Progress, best)
      .def("endsEpoch", &Progress::endsEpoch);

  bindData(module);

  py::class_<Runner>(module, "_Runner")
      .def(py::init([](const py::bytes& model) {
        const std::string source = model;
        return withoutGil([&] { return Runner(OnnxModel::fromBytesOrPath(source)); });
      }))
      .def("run", [](Runner& self, const Dataset& inputs) {
        std::vector<py::array> outputs;
        for (const Array& output : withoutGil([&] { return self.run(inputs.arrays()); })) {
          outputs.emplace_back(python::toNumpy(output));
        }
        return outputs;
      });

  py::class_<Trainer>(module, "_Trainer")
      .def(py::init([](const py::bytes& model, const TrainerOptions& options) {
        const std::string source = model;
        Trainer trainer =
            withoutGil([&] { return Trainer(OnnxModel::fromBytesOrPath(source), options); });
        trainer.setInterruptCheck([watch = std::make_shared<SignalWatch>()] { watch->check(); });
        return trainer;
      }))
      .def("train",
           py::overload_cast<const Dataset&, const RunOptions&, const std::optional<Dataset>&,
                             const Trainer::Observer&>(&Trainer::train),
           released)
      .def("saveReport", &Trainer::saveReport, released)
      .def("memoryPlan", &Trainer::memoryPlan)
      .def("trainBatch", &Trainer::trainBatch, released)
      .def("evaluate", &Trainer::evaluate, released)
      .def("predict",
           [](Trainer& self, const Dataset& data, const Names& outputs) {
             return toNumpy(withoutGil([&] { return self.predict(data, outputs); }));
           })
      .def(
          "savePredictions",
          [](Trainer& self, const Dataset& data, const std::filesystem::path& path,
             const std::string& output) { self.savePredictions(data, path, output); },
          released)
      .def("inputsFor",
           [](const Trainer& self, const Dataset& data) {
             return toNumpy(withoutGil([&] { return self.inputsFor(data); }));
           })
      .def("classNames", &Trainer::classNames)
      .def("gradients",
           [](Trainer& self, const Dataset& batch, const Names& tensors) {
             return toNumpy(withoutGil([&] { return self.gradients(batch, tensors); }));
           })
      .def("profile", &Trainer::profile, released)
      .def("profilePrediction", &Trainer::profilePrediction, released)
      .def("weights", [](const Trainer& self) { return toNumpy(self.weights()); })
      .def(
          "setWeights",
          [](Trainer& self, const Dataset& weights) { self.setWeights(weights.arrays()); },
          released)
      .def("model", [](const Trainer& self) { return py::bytes(self.model().serialize()); })
      .def(
          "save", [](const Trainer& self, const std::filesystem::path& path) { self.save(path); },
          released);
}

}  // namespace abele::python
