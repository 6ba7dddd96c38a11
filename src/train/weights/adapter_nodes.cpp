#include "train/weights/adapter_nodes.hpp"

#include <algorithm>
#include <utility>

namespace abele::train {
namespace {

constexpr std::string_view adapterPrefix = "lora/";

std::string unusedPrefix(const ModelGraph& model) {
  std::string prefix(adapterPrefix);
  const auto hasIt = [&](Value tensor) { return tensor && tensor->id.starts_with(prefix); };
  const auto usesIt = [&](const Op* op) {
    return std::ranges::any_of(op->input->slots, hasIt) ||
           std::ranges::any_of(op->output->slots, hasIt);
  };
  while (std::ranges::any_of(model.ops(), usesIt)) prefix.insert(0, "_");
  return prefix;
}

struct AdapterSpeller {
  std::vector<OnnxNode>& nodes;
  std::string prefix;
  std::string domain;

  std::string add(const std::string& type, std::vector<std::string> inputs,
                  Attributes attributes = {}) {
    std::string name = fmt::format("{}{}:{}", prefix, type, nodes.size());
    nodes.push_back({type, std::move(inputs), {name}, std::move(attributes), name, domain});
    return name;
  }

  /// The two factors of what the adapter adds to the product.
  std::vector<std::string> factors(const AdapterSite& site) {
    const std::string left = site.transposesAdapter ? add("Transpose", {site.a}) : site.b;
    const std::string right = site.transposesAdapter ? add("Transpose", {site.b}) : site.a;
    const std::string other = site.transposesOther ? add("Transpose", {site.other}) : site.other;
    const auto scaled = [&](const std::string& narrow) {
      return add("Mul", {narrow, add("Constant", {}, {{"value", site.scale}})});
    };
    if (site.role == MatrixRole::LeftFactor) return {left, scaled(add("MatMul", {right, other}))};
    if (site.role == MatrixRole::Table) return {scaled(add("Gather", {left, other})), right};
    return {scaled(add("MatMul", {other, left})), right};
  }

  void addAdapted(OnnxNode node, const AdapterSite& site) {
    if (site.role == MatrixRole::InnerFactor) {
      const std::vector<std::string> parts = factors(site);
      node.inputs[0] = add("Concat", {node.inputs[0], parts[0]}, {{"axis", std::int64_t{2}}});
      node.inputs[1] = add("Concat", {node.inputs[1], parts[1]}, {{"axis", std::int64_t{0}}});
      nodes.push_back(std::move(node));
      return;
    }
    const std::string result = node.outputs.front();
    const std::string unadapted = node.outputs.front().insert(0, prefix);
    nodes.push_back(std::move(node));
    add("Add", {unadapted, add("MatMul", factors(site))});
    nodes.back().outputs = {result};
  }
};

}  // namespace

void spellOutAdapters(OnnxGraph& graph, const ModelGraph& model, const AdapterSites& sites,
                      std::string_view domain) {
  AdapterSpeller speller{graph.nodes, unusedPrefix(model), std::string(domain)};
  for (OnnxNode& node : std::exchange(graph.nodes, {})) {
    const auto site = node.outputs.empty() ? sites.end() : sites.find(node.outputs.front());
    if (site == sites.end()) {
      graph.nodes.push_back(std::move(node));
    } else {
      speller.addAdapted(std::move(node), site->second);
    }
  }
}

bool isPartOfAdapter(const ModelOp& op) {
  const std::size_t start = op.name().find_first_not_of('_');
  return start != std::string::npos &&
         op.name().substr(start).starts_with(fmt::format("{}{}:", adapterPrefix, op.type()));
}

}  // namespace abele::train
