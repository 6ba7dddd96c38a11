// PyTorch's exporter since version 2.5 writes metadata: the graph's signature, with each parameter
// and buffer; on each node, the call that it comes from; and on a folded tensor, its sources.

#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>
#include <set>

#include "graph/onnx/annotations.hpp"
#include "train/weights/export_record.hpp"
#include "train/weights/value_traits.hpp"

namespace abele::train {
namespace {

using Words = std::vector<std::string>;

Words wordsIn(std::string_view text, std::string_view separators) {
  Words words;
  for (std::size_t end = 0, begin = 0;
       (begin = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, begin);
    words.emplace_back(text.substr(begin, end - begin));
  }
  return words;
}

/// Empty unless the text has `opening`.
std::string_view textBetween(std::string_view text, std::string_view opening,
                             std::string_view closing) {
  const std::size_t begin = text.find(opening);
  if (begin == std::string_view::npos) return {};
  text.remove_prefix(begin + opening.size());
  return text.substr(0, text.find(closing));
}

/// From "%y : [num_users=1] = call_function[target=torch.ops.aten.f.default](args = (%x, 2), ...".
struct Call {
  explicit Call(std::string_view text)
      : name(textBetween(text, "%", " ")),
        function(textBetween(text, "aten.", ".")),
        arguments(wordsIn(textBetween(text, "args = (", ", kwargs"), " ,()[]")) {
    for (const std::string& word : arguments) {
      if (word == "None" || word.starts_with('%'))
        tensors.push_back(word == "None" ? "" : word.substr(1));
    }
    if (function == "addmm" && !tensors.empty()) std::ranges::rotate(tensors, tensors.begin() + 1);
  }

  bool mentions(std::string_view part) const { return function.find(part) != std::string::npos; }
  /// Whether its tensors are an input, a weight, a bias and so on.
  bool isLayer() const {
    return function == "linear" || function == "addmm" || function == "embedding" ||
           function == "prelu" || function.starts_with("conv") || mentions("_norm");
  }

  std::string name;
  std::string function;
  Words arguments;
  /// Empty for None.
  Words tensors;
  /// Such as "encoder.fc".
  std::string module;
  std::vector<const ModelOp*> ops;
};

class DynamoRecord : public ExportRecord {
 public:
  DynamoRecord(const ModelGraph& model, const std::string& signature) : model_(model) {
    readSignature(signature);
    for (const auto& [tensor, metadata] : tensorMetadataOf(model.outline().graph)) {
      const auto kind = metadata.find("pkg.torch.export.graph_signature.InputSpec.kind");
      if (kind != metadata.end() && kind->second != "USER_INPUT")
        kinds_[tensor] = kind->second == "PARAMETER" ? Origin::Parameter : Origin::Buffer;
      const auto sources = metadata.find("pkg.onnxscript.optimizer.folded_from");
      if (sources != metadata.end()) foldedFrom_[tensor] = wordsIn(sources->second, " ,'[]");
    }
    for (const ModelOp* op : model.ops()) {
      Metadata metadata = nodeMetadataIn(op->rest);
      const auto text = metadata.find("pkg.torch.onnx.fx_node");
      if (text == metadata.end()) continue;
      Call& call = calls_.try_emplace(text->second, text->second).first->second;
      const Words scopes = wordsIn(metadata["pkg.torch.onnx.name_scopes"], " ,'[]");
      if (scopes.size() > 1) call.module = scopes[scopes.size() - 2];
      call.ops.push_back(op);
      callOf_[op] = &call;
      called_.insert(call.name);
    }
    for (const Value stored : model.initializers()) {
      for (const std::string& name : originOf(stored).names) kept_.insert(name);
    }
  }

  bool isEmpty() const { return kinds_.empty(); }

  Origin originAt(Value stored, const Use& use, bool isShared) const override {
    Origin own = originOf(stored);
    const Call* call = find(*use.op);
    if (!isShared && own.kind != Origin::Unknown) return own;
    if (call == nullptr || use.op->is({"RNN", "GRU", "LSTM"})) return unowned(own);

    // A batch norm's bias may have been merged with its own running mean.
    const auto isOwn = [&](const std::string& tensor) {
      return std::ranges::count(own.names, storedAs(tensor)) > 0;
    };
    if (!use.op->type().ends_with("Normalization") && std::ranges::any_of(call->tensors, isOwn))
      return own;
    const std::string argument = argumentAt(use, *call);
    const std::string name = storedAs(argument);
    if (isOwn(argument)) return own;
    // A tensor that the file still has was not merged into this one.
    if (!name.empty() && !kept_.contains(name))
      return {kinds_.at(name), {name}, own.isIntact, name};
    if (own.kind == Origin::Computed || (stored.size() > 1 && looksLearnt(stored->data)))
      return own;
    if (argument.empty() && (call->isLayer() || !readsStored(*call))) return computed();
    return unowned(own);
  }

  std::string aliasAt(const Use& use) const override {
    const Call* call = find(*use.op);
    if (call == nullptr || !call->isLayer()) return {};
    const std::string name = nameInModule(*call, argumentAt(use, *call));
    return kinds_.contains(name) && !kept_.contains(name) ? name : "";
  }

  bool isDetached(const Use& use) const override {
    const Call* call = find(*use.op);
    if (call != nullptr && call->function == "detach") return true;
    if (call == nullptr || std::ranges::none_of(call->tensors, isDetachment)) return false;
    const ModelOp* maker = makerOf(use.operand());
    const Call* source = maker != nullptr ? find(*maker) : nullptr;
    // A node that prepares a layer's weight has that first, where the call has its input.
    if (source == call || (call->ops.size() > 1 && use.input == 0 && use.operand()->data))
      return false;
    if (call->ops.size() == 1 || call->isLayer()) return isDetachment(argumentAt(use, *call));

    // Among several nodes an argument has no place, but it is the detached one if it is no other.
    const auto isAnother = [&](const std::string& tensor) {
      return tensor == use.operand()->id || (source != nullptr && tensor == source->name);
    };
    const auto isUnaccounted = [&](const std::string& tensor) {
      return isGone(tensor) && !isDetachment(tensor) && !tensor.starts_with("inputs_");
    };
    return source != nullptr && std::ranges::none_of(call->tensors, isAnother) &&
           std::ranges::none_of(call->tensors, isUnaccounted);
  }

  bool wasTraining(const ModelOp& norm) const override {
    const Call* call = find(norm);
    return call != nullptr && call->mentions("batch_norm") && call->arguments.size() > 5 &&
           call->arguments[5] == "True";
  }

  std::optional<std::int64_t> paddingRowOf(const ModelOp& lookup) const override {
    const Call* call = find(lookup);
    if (call == nullptr) return std::nullopt;
    std::int64_t row = -1;
    if (call->function == "embedding" && call->arguments.size() > 2) {
      const std::string& text = call->arguments[2];
      std::from_chars(text.data(), text.data() + text.size(), row);
    }
    return row;
  }

  std::vector<std::string> losses() const override {
    std::set<std::string> foldedNorms;
    std::set<std::string> droppedBiases;
    std::set<std::string> read = kept_;
    std::set<std::string> detachments;
    bool mayHaveDropped = false;
    for (const auto& [text, call] : calls_) {
      const auto has = [&](auto predicate) { return std::ranges::any_of(call.ops, predicate); };
      for (const std::string& tensor : call.tensors) {
        read.insert({storedAs(tensor), nameInModule(call, tensor)});
        if (isDetachment(tensor)) detachments.insert(tensor);
        mayHaveDropped |=
            isGone(tensor) && (tensor.starts_with("clone") || tensor.starts_with("dropout"));
      }
      if (call.mentions("batch_norm") &&
          has([](const ModelOp* op) { return op->is({"Conv", "ConvTranspose", "Gemm"}); })) {
        foldedNorms.insert(call.ops.front()->label);
      } else if (call.isLayer() && call.tensors.size() > 2 && isParameter(call.tensors[2]) &&
                 !has([](const ModelOp* op) { return op->operand(2) || op->is({"Add"}); })) {
        droppedBiases.insert(storedAs(call.tensors[2]));
      }
    }
    Words missing;
    for (const auto& [name, kind] : kinds_) {
      if (kind == Origin::Parameter && !read.contains(name)) missing.push_back(name);
    }

    Words sentences;
    const auto add = [&](const auto& names, std::string_view noun, std::string_view rest) {
      if (!names.empty())
        sentences.push_back(listed({names.begin(), names.end()}, noun) + std::string(rest));
    };
    add(foldedNorms, "layer",
        " had a batch norm, which is folded into the weights and cannot train. Export with "
        "optimize=False, after model.train()");
    add(droppedBiases, "layer",
        " had a bias of zeros, which was dropped. Export with optimize=False");
    add(computedParameters(), "weight",
        " came from arithmetic on a parameter, and will train in its place. Export with "
        "optimize=False");
    add(missing, "parameter",
        " cannot be found: unused, tied to another, merged with an equal one, or dropped as a "
        "factor of 1 or a term of 0. Export with optimize=False");
    // They are numbered as they are called: "detach", "detach_1" and so on.
    for (std::size_t n = 0; n < detachments.size(); ++n) {
      if (detachments.contains(n == 0 ? "detach" : fmt::format("detach_{}", n))) continue;
      sentences.emplace_back(
          "A call of detach() is gone, so gradients may pass there. Export with optimize=False");
      break;
    }
    const auto dropsOut = [](const ModelOp* op) { return op->type() == "Dropout"; };
    if (mayHaveDropped && std::ranges::none_of(model_.ops(), dropsOut))
      sentences.emplace_back(dropoutIsGone + std::string("Export after model.train()"));
    return sentences;
  }

 private:
  /// An entry is "p_fc_bias: PARAMETER target='fc.bias'", or a longer form of the same words.
  void readSignature(const std::string& signature) {
    const Words words = wordsIn(signature, " \n:=,'()");
    std::string argument;
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      const std::string& word = words[i];
      if (word == "target") {
        const std::string& name = words[++i];
        if (argument.empty()) continue;
        kinds_[name] = argument.starts_with("p_") ? Origin::Parameter : Origin::Buffer;
        storedAs_[std::exchange(argument, {})] = name;
      } else if (word.starts_with("p_") || word.starts_with("b_") || word.starts_with("c_")) {
        argument = word;
      }
    }
  }

  Origin originOf(Value stored) const {
    if (const auto kind = kinds_.find(stored->id); kind != kinds_.end())
      return {kind->second, {stored->id}, true, stored->id};
    const auto sources = foldedFrom_.find(stored->id);
    if (sources == foldedFrom_.end()) return {};
    for (const Origin::Kind kind : {Origin::Parameter, Origin::Buffer}) {
      Words names = sources->second;
      std::erase_if(names, [&](const auto& name) {
        return !kinds_.contains(name) || kinds_.at(name) != kind;
      });
      if (names.empty()) continue;
      return {.kind = kind,
              .names = names,
              .owner = fmt::to_string(fmt::join(names, " ")),
              .isSoleSource = kind == Origin::Parameter && sources->second.size() == 1};
    }
    return computed();
  }

  static Origin computed() { return {.kind = Origin::Computed, .owner = ""}; }

  static Origin unowned(Origin origin) {
    if (origin.kind != Origin::Computed) origin.owner.reset();
    return origin;
  }

  /// The tensor among the call's arguments that the operand is. Empty if that is not known.
  static std::string argumentAt(const Use& use, const Call& call) {
    std::size_t place = use.input;
    if (call.isLayer()) {
      if (use.op->type() == "InstanceNormalization" && call.mentions("group_norm")) return {};
      if (use.op->is({"Mul", "Add"})) {
        // The last steps are the scale and the bias. Before them may come an epsilon.
        if (use.operand().size() == 1 && call.mentions("_norm")) return {};
        place = use.op->type() == "Mul" ? 1 : 2;
      }
    } else if (call.ops.size() > 1) {
      return {};
    }
    return place < call.tensors.size() ? call.tensors[place] : "";
  }

  /// A folded tensor has the name of the last call that made it, or "val_" and a number. Most
  /// calls only move elements, and some can be undone.
  Words computedParameters() const {
    static const std::set<std::string> harmless{
        "cat",       "clone",  "contiguous", "expand",    "flatten", "getitem",
        "permute",   "repeat", "reshape",    "select",    "slice",   "squeeze",
        "t",         "to",     "transpose",  "unsqueeze", "val",     "view",
        "embedding", "exp",    "sigmoid",    "tanh"};
    Words names;
    for (const Value stored : model_.initializers()) {
      const Origin origin = originOf(stored);
      const Words parts = wordsIn(stored->id, "_");
      if (origin.kind == Origin::Parameter && !origin.isIntact && !parts.empty() &&
          !harmless.contains(parts.front()))
        names.push_back(stored->id);
    }
    return names;
  }

  const Call* find(const ModelOp& op) const {
    const auto found = callOf_.find(&op);
    return found == callOf_.end() ? nullptr : found->second;
  }

  /// The name of the parameter or buffer that an argument is, if it is one.
  std::string storedAs(const std::string& argument) const {
    const auto found = storedAs_.find(argument);
    return found == storedAs_.end() ? "" : found->second;
  }

  /// A call names a shared parameter after one of its modules, which may be another.
  std::string nameInModule(const Call& call, const std::string& argument) const {
    const std::string name = storedAs(argument);
    return name.empty() ? "" : call.module + "." + name.substr(name.rfind('.') + 1);
  }

  bool isParameter(const std::string& argument) const {
    return argument.starts_with("p_") && storedAs_.contains(argument);
  }

  bool readsStored(const Call& call) const {
    return std::ranges::any_of(call.tensors,
                               [&](const auto& each) { return storedAs_.contains(each); });
  }

  /// Whether the exporter has removed the call that made an argument.
  bool isGone(const std::string& argument) const {
    return !argument.empty() && !storedAs_.contains(argument) && !called_.contains(argument) &&
           !model_.find(argument);
  }

  static bool isDetachment(const std::string& argument) {
    return argument == "detach" || argument.starts_with("detach_");
  }

  const ModelGraph& model_;
  std::map<std::string, Origin::Kind> kinds_;
  std::map<std::string, std::string> storedAs_;
  std::map<std::string, Words> foldedFrom_;
  /// The parameters and buffers that some initializer is known to hold.
  std::set<std::string> kept_;
  /// By their text.
  std::map<std::string, Call> calls_;
  std::map<const ModelOp*, const Call*> callOf_;
  std::set<std::string> called_;
};

}  // namespace

std::unique_ptr<ExportRecord> readDynamoRecord(const ModelGraph& model) {
  auto record = std::make_unique<DynamoRecord>(
      model, metadataOf(model.outline().graph)["pkg.torch.export.ExportedProgram.graph_signature"]);
  return record->isEmpty() ? nullptr : std::move(record);
}

}  // namespace abele::train
