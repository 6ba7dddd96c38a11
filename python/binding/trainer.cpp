// abele.Trainer and abele.backend wrap these, and keep to one thread at a time.

#include "abele/trainer.hpp"

#include <pybind11/functional.h>
#include <pybind11/numpy.h>

#include <tuple>

#include "abele/new_model.hpp"
#include "abele/runner.hpp"
#include "arrays.hpp"
#include "data/contents.hpp"
#include "data/rows/readers.hpp"
#include "data/samples.hpp"
#include "train/options/table.hpp"
#include "turns.hpp"

namespace abele::python {
namespace {

using train::AllOptions;
using Names = std::vector<std::string>;

Dataset makeDataset(const std::map<std::string, py::object>& objects,
                    const std::string& description) {
  Arrays arrays;
  for (const auto& [name, object] : objects) {
    arrays[name] = toArray(name.empty() ? description : name, object, Access::Read);
  }
  return Dataset(std::move(arrays), description);
}

/// Those in `lists` have an array for each sample.
Dataset makeRagged(const std::map<std::string, py::object>& objects,
                   const std::map<std::string, std::vector<py::object>>& lists,
                   const std::string& description) {
  RaggedArrays arrays = makeDataset(objects, description).raggedArrays();
  for (const auto& [name, list] : lists) {
    std::vector<Array> samples;
    samples.reserve(list.size());
    for (const py::object& sample : list)
      samples.push_back(toArray(name.empty() ? description : name, sample, Access::Read));
    arrays[name] = std::move(samples);
  }
  return Dataset::ragged(arrays, description);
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

std::map<std::string, py::object> toNumpy(const RaggedArrays& arrays) {
  std::map<std::string, py::object> converted;
  for (const auto& [name, value] : arrays) {
    if (const auto* array = std::get_if<Array>(&value)) {
      converted[name] = python::toNumpy(*array);
      continue;
    }
    py::list samples;
    for (const Array& sample : std::get<std::vector<Array>>(value))
      samples.append(python::toNumpy(sample));
    converted[name] = samples;
  }
  return converted;
}

Dataset fromArrow(const py::capsule& stream, const AllOptions& options, const std::string& name) {
  auto* const given = stream.get_pointer<ArrowArrayStream>();
  return withoutGil([&] { return Dataset::fromArrow(*given, options.data, name); });
}

/// For each input that a single sample could not be a batch for: its name, the rank of a sample,
/// and whether its samples lie on a later axis.
auto sampleForms(const Trainer& trainer) {
  std::vector<std::tuple<std::string, std::size_t, bool>> forms;
  for (const OnnxValue& input : trainer.inputs()) {
    if (!input.shape) continue;
    if (data::hasOpenLength(input) || (input.shape->size() == 2 && input.shape->back().size > 1))
      forms.emplace_back(input.name, input.shape->size() - 1, data::namedSampleAxis(input) > 0);
  }
  return forms;
}

void bindData(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> released;

  py::class_<Dataset>(module, "_Dataset")
      .def(py::init(&makeDataset))
      .def_static("ragged", &makeRagged)
      .def_static(
          "load",
          [](const std::filesystem::path& path, const AllOptions& options) {
            return Dataset::load(path, options.data);
          },
          released)
      .def_static("isParquet",
                  [](const std::filesystem::path& path) { return data::isParquet(path); })
      .def_static("fromArrow", &fromArrow)
      .def_static("fromParquet",
                  [](const py::capsule& stream, const AllOptions& options,
                     const std::filesystem::path& path) {
                    Dataset::Contents contents = fromArrow(stream, options, path).contents();
                    contents.files = {std::filesystem::absolute(path)};
                    return Dataset(std::make_shared<Dataset::Contents>(std::move(contents)));
                  })
      .def("size", &Dataset::size)
      .def("subset", &Dataset::subset)
      .def("split", &Dataset::split, released)
      .def("classNames", &Dataset::classNames, released)
      .def("withClassNames", &Dataset::withClassNames)
      .def("arrays", [](const Dataset& self) {
        return toNumpy(withoutGil([&] { return self.raggedArrays(); }));
      });

  py::class_<Batches>(module, "_Batches")
      .def(py::init<std::function<Batches::Next()>, std::optional<std::int64_t>, std::string>());

  module.def("_newModel", [](const std::string& kindName, const AllOptions& options,
                             const std::optional<Dataset>& data) {
    ModelKind kind{};
    train::modelKindField(kind).parse(kindName);
    return py::bytes(
        withoutGil([&] { return newModel(kind, options.newModel, data).serialize(); }));
  });
}

}  // namespace

void bindTrainer(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> released;

  py::class_<MemoryPlan>(module, "_MemoryPlan")
      .ABELE_FIELD(MemoryPlan, microBatches)
      .ABELE_FIELD(MemoryPlan, microBatchSize)
      .ABELE_FIELD(MemoryPlan, recompute)
      .ABELE_FIELD(MemoryPlan, peakBytes);

  py::class_<ClassFigures>(module, "_ClassFigures")
      .ABELE_FIELD(ClassFigures, name)
      .ABELE_FIELD(ClassFigures, precision)
      .ABELE_FIELD(ClassFigures, recall)
      .ABELE_FIELD(ClassFigures, f1)
      .ABELE_FIELD(ClassFigures, samples)
      .ABELE_FIELD(ClassFigures, auc);

  py::class_<QuantityFigures>(module, "_QuantityFigures")
      .ABELE_FIELD(QuantityFigures, name)
      .ABELE_FIELD(QuantityFigures, mae)
      .ABELE_FIELD(QuantityFigures, rmse)
      .ABELE_FIELD(QuantityFigures, r2);

  py::class_<Figures>(module, "_Figures")
      .ABELE_FIELD(Figures, macroPrecision)
      .ABELE_FIELD(Figures, macroRecall)
      .ABELE_FIELD(Figures, macroF1)
      .ABELE_FIELD(Figures, auc)
      .ABELE_FIELD(Figures, mae)
      .ABELE_FIELD(Figures, rmse)
      .ABELE_FIELD(Figures, r2)
      .ABELE_FIELD(Figures, classes)
      .ABELE_FIELD(Figures, quantities);

  py::class_<LossPart>(module, "_LossPart")
      .ABELE_FIELD(LossPart, loss)
      .ABELE_FIELD(LossPart, weight)
      .ABELE_FIELD(LossPart, divisor);

  py::class_<Metrics>(module, "_Metrics")
      .ABELE_FIELD(Metrics, parts)
      .ABELE_FIELD(Metrics, loss)
      .ABELE_FIELD(Metrics, accuracy)
      .ABELE_FIELD(Metrics, samples)
      .ABELE_FIELD(Metrics, terms)
      .ABELE_FIELD(Metrics, figures)
      .ABELE_FIELD(Metrics, seconds);

  py::class_<Progress>(module, "_Progress")
      .ABELE_FIELD(Progress, epoch)
      .ABELE_FIELD(Progress, epochs)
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
      .def(py::init([](const py::bytes& model, const AllOptions& options) {
        const std::string source = model;
        Trainer trainer = withoutGil(
            [&] { return Trainer(OnnxModel::fromBytesOrPath(source), options.trainer); });
        trainer.setInterruptCheck([watch = std::make_shared<SignalWatch>()] { watch->check(); });
        return trainer;
      }))
      .def(
          "train",
          [](Trainer& self, const TrainerData& data, const AllOptions& options,
             const std::optional<TrainerData>& validation, const Trainer::Observer& observer) {
            return self.train(data, options.run, validation, observer);
          },
          released)
      .def("saveReport", &Trainer::saveReport, released)
      .def("saveCheckpoint", &Trainer::saveCheckpoint, released)
      .def("loadCheckpoint", &Trainer::loadCheckpoint, released)
      .def("best", &Trainer::best)
      .def("memoryPlan", &Trainer::memoryPlan)
      .def("trainBatch", &Trainer::trainBatch, released)
      .def("evaluate", &Trainer::evaluate, released)
      .def("predict",
           [](Trainer& self, const Dataset& data, const Names& outputs) {
             return toNumpy(withoutGil([&] { return self.predictRagged(data, outputs); }));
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
      .def("sampleForms", &sampleForms)
      .def("takesTables", &Trainer::takesTables)
      .def("learningRate", &Trainer::learningRate)
      .def("setLearningRate", &Trainer::setLearningRate)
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
