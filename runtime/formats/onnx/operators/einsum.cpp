// Einsum of one or two tensors, as transposes, sums and one matrix product.
#include <algorithm>

#include "runtime/formats/onnx/translate/operator.h"

namespace saccade::onnx {
namespace {

/// A tensor, and a letter for each of its axes.
struct Term {
  Tensor tensor;
  std::string letters;

  Shape dims_of(const std::string& some) const {
    Shape dims;
    for (const char letter : some) dims.push_back(tensor.shape[letters.find(letter)]);
    return dims;
  }
};

/// Those of `letters` that are, or are not, among `others`.
std::string letters_among(const std::string& letters, const std::string& others, bool wanted = true) {
  std::string found;
  for (const char letter : letters)
    if ((others.find(letter) != std::string::npos) == wanted) found += letter;
  return found;
}

/// With its axes in the order of `letters`, and summed over the rest.
Tensor arranged(Emitter& e, const Term& term, const std::string& letters) {
  std::vector<int> order;
  for (const char letter : letters + letters_among(term.letters, letters, false))
    order.push_back(static_cast<int>(term.letters.find(letter)));
  const std::vector<int> summed = axes_between(static_cast<int>(letters.size()), term.tensor.rank());
  const Tensor turned = e.transpose(term.tensor, order);
  return summed.empty() ? turned
                        : e.reshape(e.reduce(ReduceKind::sum, turned, summed), term.dims_of(letters));
}

Term contract(Emitter& e, const Term& a, const Term& b, const std::string& output) {
  const std::string shared = letters_among(a.letters, b.letters);
  if (a.dims_of(shared) != b.dims_of(shared))
    throw NotSupported{"whose inputs differ in the size of an axis"};
  const std::string stacked = letters_among(shared, output), summed = letters_among(shared, output, false);
  const std::string rows = letters_among(letters_among(a.letters, output), shared, false);
  const std::string columns = letters_among(letters_among(b.letters, output), shared, false);
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    const auto size = [&](const std::string& some) { return element_count(term.dims_of(some)); };
    return e.reshape(arranged(e, term, stacked + down + across), {size(stacked), size(down), size(across)});
  };
  Shape dims = a.dims_of(stacked + rows);
  for (const std::int64_t dim : b.dims_of(columns)) dims.push_back(dim);
  const Tensor product = e.apply(op::MatMul{}, {matrices(a, rows, summed), matrices(b, summed, columns)});
  return {e.reshape(product, dims), stacked + rows + columns};
}

Outputs einsum(const Call& c) {
  const std::string equation = letters_among(c.layer.text("equation", ""), " ", false);
  const std::size_t arrow = equation.find("->"), comma = equation.find(',');
  if (arrow == std::string::npos || c.inputs.size() > 2 || equation.find('.') != std::string::npos)
    throw NotSupported{"with no arrow, an ellipsis, or more than two inputs"};
  const std::string output = equation.substr(arrow + 2);
  std::vector<Term> terms{{c[0], equation.substr(0, std::min(comma, arrow))}};
  if (comma < arrow) terms.push_back({c[1], equation.substr(comma + 1, arrow - comma - 1)});
  const auto repeats = [](std::string letters) {
    std::sort(letters.begin(), letters.end());
    return std::adjacent_find(letters.begin(), letters.end()) != letters.end();
  };
  std::string known;
  for (const Term& term : terms) {
    if (static_cast<int>(term.letters.size()) != term.tensor.rank())
      throw InputError("its equation does not fit its inputs");
    if (repeats(term.letters) || term.tensor.size() == 0)
      throw NotSupported{"along a diagonal, or of nothing"};
    known += term.letters;
  }
  if (terms.size() != c.inputs.size() || !letters_among(output, known, false).empty() || repeats(output))
    throw InputError("its equation does not fit its inputs");
  return {
      arranged(c.emit, terms.size() == 1 ? terms[0] : contract(c.emit, terms[0], terms[1], output), output)};
}

}  // namespace

OperatorTable einsum_operators() { return {{"Einsum", {einsum, "equation"}}}; }

}  // namespace saccade::onnx
