#include "abele/ranks.hpp"
#include "abele/trainer.hpp"
#include "abele/version.hpp"
#include "binding.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "popart/error.hpp"
#include "poplar/exceptions.hpp"
#include "poputil/exceptions.hpp"

namespace abele::python {
namespace {

/// Local, so that other modules' exceptions stay their own. The last one bound is tried first.
template <class Exception>
py::object bindException(py::module_& module, const char* name, py::handle base, const char* doc) {
  py::object type = py::register_local_exception<Exception>(module, name, base);
  type.doc() = doc;
  return type;
}

void bindExceptions(py::module_& module) {
  const py::object error = bindException<Error>(
      module, "Error", PyExc_RuntimeError, "A mistake in a model, a file, an array or a call.");
  bindException<InternalError>(module, "InternalError", error, "A bug in Abele itself.");
  bindException<Divergence>(module, "Divergence", error, "A loss or a weight is no longer finite.");
  bindException<popart::runtime_error>(module, "popart_runtime_error", error,
                                       "A mistake that shows while a session runs.");
  bindException<OutOfMemory>(module, "OutOfMemoryException", error,
                             "More memory is needed than the machine has.");
  bindException<poplar::poplar_error>(module, "poplar_exception", PyExc_RuntimeError,
                                      "A mistake in a call to Poplar.");
  bindException<poputil::poplibs_error>(module, "poplibs_exception", PyExc_RuntimeError,
                                        "A mistake in a call to PopLibs.");
}

void bindLogging(py::module_& module) {
  bindEnum<LogLevel>(module, "_LogLevel", "Messages below the level are dropped.",
                     {{"TRACE", LogLevel::Trace},
                      {"DEBUG", LogLevel::Debug},
                      {"INFO", LogLevel::Info},
                      {"WARN", LogLevel::Warning},
                      {"ERROR", LogLevel::Error},
                      {"CRITICAL", LogLevel::Critical},
                      {"OFF", LogLevel::Off}});
  module.def("_setLogLevel", &setLogLevel);
  module.def("_log", [](LogLevel level, const std::string& line) { logAt(level, "{}", line); });
}

void bindRanks(py::module_& module) {
  module.def("rank", &rank,
             "This process's number among those that a launcher such as mpirun started, from 0.");
  module.def("rank_count", &rankCount, "How many processes the launcher started. Without one, 1.");
}

}  // namespace
}  // namespace abele::python

PYBIND11_MODULE(_core, module) {
  using namespace abele::python;
  module.doc() = "The C++ library. Use it through the packages abele and popart.";
  module.attr("_version") = abele::version();
  bindExceptions(module);
  bindLogging(module);
  bindRanks(module);
  bindTensors(module);
  bindOptions(module);
  bindOptimizers(module);
  bindBuilder(module);
  bindIr(module);
  bindSessions(module);
  bindKeywords(module);
  bindSymbolic(module);
  bindTrainer(module);
  bindInspection(module);
}
