// What an exporter has left in a file about the model that it was given.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/uses.hpp"

namespace abele::train {

/// What a stored tensor was in the framework.
struct Origin {
  /// `Named` is a parameter or a buffer. `Computed` was worked out from no parameter.
  enum Kind : std::uint8_t { Unknown, Named, Parameter, Buffer, Computed };

  Kind kind = Unknown;
  /// Its names there, or those of the parameters that it was computed from.
  std::vector<std::string> names;
  /// Whether the file holds it as it was, and under its own name.
  bool isIntact = false;
  /// Equal values were one tensor if this is equal. Absent where the record does not tell.
  std::optional<std::string> owner;
  /// If the owner is a layer and no single tensor: which call of that layer the use is in.
  std::string call;
  /// Whether it was computed from one parameter, and from nothing else.
  bool isSoleSource = false;
  /// The module that reads it, if another may read a copy that the file does not tell from it.
  std::string reader;
  bool mayBeCopies = false;
};

/// This one is of a file that records nothing.
class ExportRecord {
 public:
  ExportRecord() = default;
  ExportRecord(const ExportRecord&) = delete;
  ExportRecord& operator=(const ExportRecord&) = delete;
  virtual ~ExportRecord() = default;

  /// Of the tensor as one of its uses saw it. If it `isShared`, others may have seen another.
  virtual Origin originAt(Value /*stored*/, const Use& /*use*/, bool /*isShared*/) const {
    return {};
  }
  /// A further name for a parameter that several modules share. Empty if there is none.
  virtual std::string aliasAt(const Use& /*use*/) const { return {}; }
  /// Whether the framework passed no gradient to this operand.
  virtual bool isDetached(const Use& /*use*/) const { return false; }
  /// Whether a batch norm that is written in inference mode was training.
  virtual bool wasTraining(const ModelOp& /*norm*/) const { return false; }
  /// For the lookup of an embedding: its padding row, or -1 if it had none.
  virtual std::optional<std::int64_t> paddingRowOf(const ModelOp& /*lookup*/) const { return {}; }
  /// A sentence for each thing that exporting has destroyed, with the option that keeps it.
  virtual std::vector<std::string> losses() const { return {}; }
};

/// The record must not outlive the model. It speaks of the ops that the model has now.
std::unique_ptr<ExportRecord> readRecord(const ModelGraph& model);

/// Of torch.onnx.export with dynamo=True, and with dynamo=False. Null for another exporter's file.
std::unique_ptr<ExportRecord> readDynamoRecord(const ModelGraph& model);
std::unique_ptr<ExportRecord> readTracingRecord(const ModelGraph& model);

inline constexpr const char* dropoutIsGone = "If the model had dropout, it has been removed. ";
/// Such as "2 batch norms ('a', 'b')".
std::string listed(const std::vector<std::string>& names, std::string_view noun);

}  // namespace abele::train
