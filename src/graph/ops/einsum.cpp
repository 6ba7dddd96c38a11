#include <algorithm>
#include <cctype>
#include <map>

#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// A letter's code, or -1, -2, ... for the axes of an ellipsis, counted from its end.
using Label = std::int64_t;
using Labels = std::vector<Label>;

bool contains(const Labels& labels, Label label) { return std::ranges::count(labels, label) != 0; }

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](Label label) { return contains(others, label); });
  return labels;
}

Labels among(const Labels& labels, const Labels& others) {
  return without(labels, without(labels, others));
}

/// An ellipsis stands for `spanned` axes.
Labels parseTerm(std::string_view term, std::int64_t spanned) {
  Labels labels;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i, 3) == "..." && i == term.find("...")) {
      labels = concatenated(labels, axisRange(-spanned, 0));
      i += 2;
    } else {
      const auto letter = static_cast<unsigned char>(term[i]);
      require(std::isalpha(letter) != 0, "'{}' must be letters and at most one ellipsis", term);
      labels.push_back(letter);
    }
  }
  return labels;
}

struct Operand {
  Value value;
  Labels labels;

  Axes axesOf(const Labels& wanted) const {
    Axes axes;
    for (const Label label : wanted)
      axes.push_back(std::ranges::find(labels, label) - labels.begin());
    return axes;
  }
  Shape sizesOf(const Labels& wanted) const { return pick(value.shape(), axesOf(wanted)); }

  /// Takes the diagonal wherever a label stands twice.
  void mergeRepeats() {
    for (std::int64_t axis = value.rank() - 1; axis > 0; --axis) {
      const std::int64_t first = axesOf({labels[axis]})[0];
      if (first == axis) continue;
      const Value diagonal = iota(value.graph(), value.shape()[axis], first, value.rank());
      value = squeeze(take(value, diagonal, axis), {axis});
      labels.erase(labels.begin() + axis);
    }
  }

  void sumAllBut(const Labels& needed) {
    const Labels kept = among(labels, needed);
    value = reshape(sum(value, otherAxes(axesOf(kept), value.rank())), sizesOf(kept));
    labels = kept;
  }

  /// As three axes, each of which merges a group of labels.
  Value grouped(const Labels& first, const Labels& second, const Labels& third) const {
    return reshape(transpose(value, axesOf(concatenated(concatenated(first, second), third))),
                   {elementCount(sizesOf(first)), elementCount(sizesOf(second)),
                    elementCount(sizesOf(third))});
  }
};

/// One matrix product, which sums the labels that are not needed later.
Operand contract(Operand a, Operand b, const Labels& needed) {
  a.sumAllBut(concatenated(needed, b.labels));
  b.sumAllBut(concatenated(needed, a.labels));
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, needed);
  const Labels summed = without(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const Value product = matMul(a.grouped(batch, rows, summed), b.grouped(batch, summed, columns));
  return {reshape(product, concatenated(a.sizesOf(concatenated(batch, rows)), b.sizesOf(columns))),
          concatenated(concatenated(batch, rows), columns)};
}

std::vector<Operand> operandsOf(const Node& n, std::string_view terms) {
  std::vector<Operand> operands;
  std::map<Label, Shape> sizes;
  require(std::ranges::count(terms, ',') + 1 == std::ssize(n.inputs()),
          "'{}' must have a term for each input", terms);
  for (const Value input : n.inputs()) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const Labels labels = parseTerm(term, input.rank() - std::ssize(parseTerm(term, 0)));
    require(std::ssize(labels) == input.rank(), "'{}' does not fit the shape {}", term,
            input.shape());
    for (std::size_t i = 0; i < labels.size(); ++i)
      sizes[labels[i]] = requireBroadcast(sizes[labels[i]], {input.shape()[i]});
    operands.push_back({input, labels});
  }
  for (Operand& operand : operands) {
    Shape shape;
    for (const Label label : operand.labels) shape.push_back(sizes[label][0]);
    operand.value = expand(operand.value, shape);
  }
  return operands;
}

Value einsum(const Node& n) {
  std::string equation = n.text("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::vector<Operand> operands = operandsOf(n, std::string_view(equation).substr(0, arrow));
  Labels all;
  for (const Operand& operand : operands) all = concatenated(all, operand.labels);
  std::ranges::sort(all);

  // Unless it is stated, the output has the ellipsis and then the letters that stand once.
  Labels output = all;
  std::erase_if(output,
                [&](Label label) { return label >= 0 && std::ranges::count(all, label) > 1; });
  output.erase(std::unique(output.begin(), output.end()), output.end());
  if (arrow != std::string::npos)
    output = parseTerm(equation.substr(arrow + 2), all.empty() ? 0 : -std::min<Label>(all[0], 0));
  for (const Label label : output) {
    require(contains(all, label) && std::ranges::count(output, label) == 1,
            "each letter of the output of '{}' must stand there once, and in an input", equation);
  }

  for (Operand& operand : operands) operand.mergeRepeats();
  Operand result = operands[0];
  for (std::size_t i = 1; i < operands.size(); ++i) {
    Labels needed = output;
    for (std::size_t later = i + 1; later < operands.size(); ++later)
      needed = concatenated(needed, operands[later].labels);
    result = contract(result, operands[i], needed);
  }
  result.sumAllBut(output);
  return transpose(result.value, result.axesOf(output));
}

}  // namespace

Operators einsteinSums() {
  return {formula("Einsum", {1, Operator::any}, einsum).with(&Operator::takesLiveRows)};
}

}  // namespace abele::ops
