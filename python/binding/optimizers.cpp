#include "binding.hpp"
#include "popart/adam.hpp"
#include "popart/adaptive.hpp"
#include "popart/sgd.hpp"

namespace abele::python {
namespace {

using namespace popart;
using Clipping = std::vector<ClipNormSettings>;

void bindChoices(py::module_& module) {
  bindEnum<WeightDecayMode>(
      module, "WeightDecayMode", "Whether weight decay is added to the update, or to the gradient.",
      {{"Decay", WeightDecayMode::Decay}, {"L2Regularization", WeightDecayMode::L2Regularization}});
  bindEnum<SGDAccumulatorAndMomentum>(module, "SGDAccumulatorAndMomentum",
                                      "Whether SGD stores its velocity one step ahead.",
                                      {{"Combined", SGDAccumulatorAndMomentum::Combined},
                                       {"Separate", SGDAccumulatorAndMomentum::Separate}});
  bindEnum<AdamMode>(module, "AdamMode", "The variants of Adam.",
                     {{"Adam", AdamMode::Adam},
                      {"AdamNoBias", AdamMode::AdamNoBias},
                      {"AdaMax", AdamMode::AdaMax},
                      {"Lamb", AdamMode::Lamb},
                      {"LambNoBias", AdamMode::LambNoBias}});
  bindEnum<AdaptiveMode>(module, "AdaptiveMode", "The variants of Adaptive.",
                         {{"AdaGrad", AdaptiveMode::AdaGrad},
                          {"RMSProp", AdaptiveMode::RMSProp},
                          {"CenteredRMSProp", AdaptiveMode::CenteredRMSProp},
                          {"AdaDelta", AdaptiveMode::AdaDelta}});

  py::class_<OptimizerValue>(module, "OptimizerValue",
                             "A hyper-parameter. One that is not const can change between runs.")
      .def(py::init<float, bool>(), "val"_a = 0, "isConst"_a = true)
      .def("val", &OptimizerValue::val)
      .def("isConst", &OptimizerValue::isConst);

  py::class_<ClipNormSettings> clipping(
      module, "ClipNormSettings",
      "Weights whose gradients are scaled down together, to a joint L2 norm of maxNorm.");
  bindEnum<ClipNormSettings::Mode>(
      clipping, "Mode", "Which weights are clipped.",
      {{"ClipSpecifiedWeights", ClipNormSettings::Mode::ClipSpecifiedWeights},
       {"ClipAllWeights", ClipNormSettings::Mode::ClipAllWeights}});
  clipping.def(py::init<std::vector<TensorId>, float>(), "weightIds"_a, "maxNorm"_a)
      .def_static("clipWeights", &ClipNormSettings::clipWeights, "weightIds"_a, "maxNorm"_a)
      .def_static("clipAllWeights", &ClipNormSettings::clipAllWeights, "maxNorm"_a)
      .def("getWeightIds", &ClipNormSettings::getWeightIds)
      .def("getMaxNorm", &ClipNormSettings::getMaxNorm)
      .def("getMode", &ClipNormSettings::getMode);
}

}  // namespace

void bindOptimizers(py::module_& module) {
  bindChoices(module);
  const py::arg_v noClipping = "clip_norm_settings"_a = py::list();

  py::class_<Optimizer>(module, "Optimizer",
                        "An update rule, and its hyper-parameters as (value, isConst) by name.")
      .def("insertSpecific", &Optimizer::insertSpecific, "weight"_a, "values"_a,
           "Gives one weight values of its own. The keys drop 'default', as in 'learningRate'.")
      .def("type_s", &Optimizer::type_s, "'SGD', 'Adam' or 'Adaptive'.")
      .def("hasSpecific", py::overload_cast<const TensorId&>(&Optimizer::hasSpecific, py::const_),
           "weight"_a)
      .def("weightsWithSpecifics", &Optimizer::weightsWithSpecifics)
      .def("value", &Optimizer::value, "key"_a, "weight"_a = "",
           "A weight's value, or else the default, by a key such as 'learningRate'.")
      .def("lossScaling", &Optimizer::lossScaling)
      .def("getLossScalingVal", [](const Optimizer& self) { return self.lossScaling().val(); })
      .def("getClipNormSettings", &Optimizer::getClipNormSettings)
      .def("validReplacement", &Optimizer::validReplacement, "other"_a,
           "Raises unless the other differs only in values that are not const.");

  py::class_<SGD, Optimizer>(module, "SGD",
                             "Keys: defaultLearningRate (0.1), defaultWeightDecay (0), "
                             "defaultMomentum (0), defaultDampening (0), defaultVelocityScaling "
                             "(1), lossScaling (1) and nesterov (0).")
      .def(py::init<const OptimizerParameters&, Clipping, SGDAccumulatorAndMomentum, DataType,
                    DataType>(),
           "values"_a = py::dict(), noClipping,
           "accumulatorAndMomentum"_a = SGDAccumulatorAndMomentum::Combined,
           "accumType"_a = DataType::UNDEFINED, "accl1Type"_a = DataType::UNDEFINED);

  py::class_<ConstSGD, SGD>(module, "ConstSGD", "SGD with no momentum, whose values are all const.")
      .def(py::init<float, float, float, Clipping>(), "learning_rate"_a, "weight_decay"_a = 0,
           "loss_scaling"_a = 1, noClipping);

  py::class_<Adam, Optimizer>(module, "Adam",
                              "Keys: defaultLearningRate (0.1), defaultWeightDecay (0), "
                              "defaultBeta1 (0.9), defaultBeta2 (0.999), defaultEps (1e-6), "
                              "defaultMaxWeightNorm (10) and lossScaling (1).")
      .def(py::init<const OptimizerParameters&, AdamMode, WeightDecayMode, DataType, DataType,
                    DataType, Clipping, bool>(),
           "values"_a, "mode"_a = AdamMode::Adam, "weight_decay_mode"_a = WeightDecayMode::Decay,
           "accum_type"_a = DataType::UNDEFINED, "accl1_type"_a = DataType::FLOAT,
           "accl2_type"_a = DataType::FLOAT, noClipping, "scaled_optimizer_state"_a = false);

  py::class_<Adaptive, Optimizer>(module, "Adaptive",
                                  "Keys: defaultLearningRate (0.01), defaultWeightDecay (0), "
                                  "defaultAlpha (0.99), defaultMomentum (0), defaultEps (1e-6) and "
                                  "lossScaling (1).")
      .def(py::init<const OptimizerParameters&, AdaptiveMode, WeightDecayMode, DataType, DataType,
                    DataType, DataType, bool>(),
           "values"_a, "mode"_a = AdaptiveMode::RMSProp,
           "weight_decay_mode"_a = WeightDecayMode::Decay, "accum_type"_a = DataType::UNDEFINED,
           "accl1_type"_a = DataType::FLOAT, "accl2_type"_a = DataType::FLOAT,
           "accl3_type"_a = DataType::FLOAT, "rmsprop_tf_variant"_a = false);
}

}  // namespace abele::python
