#include "train/run/state_records.hpp"

#include <cmath>

#include "core/wording.hpp"

namespace abele::train {
namespace {

const std::string settingPrefix = "setting/";
const std::string rateRecord = "learning-rate";

}  // namespace

void writeCount(const RecordSink& write, const std::string& name, std::int64_t count) {
  write(name, Array::of<std::int64_t>({}, {count}));
}

std::int64_t readCount(const RecordReader& file, const std::string& name) {
  const std::int64_t count = *file.read(name, DataType::INT64, 0).data<std::int64_t>();
  require(0 <= count && count <= 1LL << 50, "it is damaged: '{}' is {}", name, count);
  return count;
}

std::set<std::string> namesAfter(const std::string& prefix, const RecordReader& file) {
  std::set<std::string> names;
  for (const auto& [name, record] : file.records()) {
    if (name.starts_with(prefix)) names.insert(name.substr(prefix.size()));
  }
  return names;
}

void writeText(const RecordSink& write, const std::string& name, const std::string& text) {
  if (!text.empty()) write(name, Array::copyOf(DataType::UINT8, {std::ssize(text)}, text.data()));
}

std::string readText(const RecordReader& file, const std::string& name) {
  if (!file.records().contains(name)) return {};
  const Array bytes = file.read(name, DataType::UINT8, 1);
  return {reinterpret_cast<const char*>(bytes.bytes()), bytes.byteSize()};
}

void writeLearningRate(const RecordSink& write, double rate) {
  write(rateRecord, Array::of<double>({}, {rate}));
}

std::optional<double> readLearningRate(const RecordReader& file) {
  if (!file.records().contains(rateRecord)) return std::nullopt;
  const double rate = *file.read(rateRecord, DataType::DOUBLE, 0).data<double>();
  require(rate >= 0 && std::isfinite(rate), "it is damaged: its learning rate is {}", rate);
  return rate;
}

void writeSettings(const RecordSink& write, const std::vector<Setting>& settings) {
  for (const auto& [name, value, kind] : settings) writeText(write, settingPrefix + name, value);
}

std::string readSetting(const RecordReader& file, const std::string& name) {
  return readText(file, settingPrefix + name);
}

void checkSettings(const RecordReader& file, const std::vector<Setting>& settings,
                   bool allowChanges) {
  std::set<std::string> stored = namesAfter(settingPrefix, file);
  for (const auto& [name, value, kind] : settings) {
    stored.erase(name);
    const std::string old = readSetting(file, name);
    if (old == value || (kind == Setting::Adjustable && allowChanges)) continue;
    require(name != "model", "it is of another model, or of other starting weights");
    require(name != "loss function", "it was made with another loss function");
    require(kind != Setting::Digest, "it was made with other {}",
            name.ends_with("val") ? "validation data" : "training data");
    const auto shown = [](const std::string& text) {
      return text.empty() ? "unset" : fmt::format("{:?}", text.substr(0, 200));
    };
    fail("its '{}' is {}, and this run's is {}{}", name, shown(old), shown(value),
         kind == Setting::Adjustable ? "; to go on all the same, resume and allow changes" : "");
  }
  if (!stored.empty())
    fail("it has the setting {}, which this Abele lacks", cited(*stored.begin()));
}

void checkTensors(const RecordReader& file, const std::string& prefix,
                  const std::vector<std::string>& wanted, const Parameters& parameters) {
  std::set<std::string> stored = namesAfter(prefix, file);
  for (const std::string& name : wanted) {
    const TensorInfo& tensor = parameters.at(name).info;
    require(stored.erase(name) != 0, "it lacks '{}', which this run trains with", name);
    const RecordReader::Record& record = file.records().at(prefix + name);
    require(TensorInfo(record.type, record.shape) == tensor,
            "its '{}' is not {} {}, as this run's is", name, tensor.dataType(), tensor.shape());
  }
  if (!stored.empty())
    fail("it has {}, which this run does not train with", cited(*stored.begin()));
}

}  // namespace abele::train
