// Python's arrays and functions, as the source and the sink of a run.

#pragma once

#include <list>
#include <map>
#include <string>
#include <thread>
#include <tuple>

#include "arrays.hpp"
#include "popart/stepio.hpp"
#include "turns.hpp"

namespace abele::python {

using NamedObjects = std::map<std::string, py::object>;

/// Uses whole arrays in place, and lets Ctrl-C end a run between two micro-batches.
class ArrayStepIO : public popart::IStepIO {
 public:
  ArrayStepIO(const NamedObjects& inputs, const NamedObjects& outputs);

  popart::ConstVoidData in(const std::string& id, std::int64_t count, bool prefetch) override;
  void inComplete(const std::string& id, std::int64_t count) override;
  popart::MutableVoidData out(const std::string& id, std::int64_t count) override;
  void outComplete(const std::string& id) override;
  void beginRun(const Transfers& inputs, const Transfers& anchors) override;

  /// It has a position in each array, so two sessions cannot run on it at once.
  Turns turns{"a PyStepIO"};

 private:
  std::map<std::string, popart::IArray&> wrap(const NamedObjects& objects, Access access);

  std::list<popart::ArrayWrapper> arrays_;
  popart::StepIO buffers_;
  SignalWatch signals_;
};

/// Asks a popart.PyStepIOCallback for each micro-batch, from whichever thread needs it.
class CallbackStepIO : public popart::IStepIO {
 public:
  explicit CallbackStepIO(py::object callbacks) : callbacks_(std::move(callbacks)) {}

  popart::ConstVoidData in(const std::string& id, std::int64_t count, bool prefetch) override;
  void inComplete(const std::string& id, std::int64_t count) override;
  popart::MutableVoidData out(const std::string& id, std::int64_t count) override;
  void outComplete(const std::string& id) override;

 private:
  popart::MutableVoidData hold(const std::string& id, py::handle object, Access access);

  py::object callbacks_;
  /// The last array that each thread got for each stream. The GIL guards it.
  std::map<std::tuple<std::thread::id, std::string, Access>, Array> held_;
};

}  // namespace abele::python
