// Heads by name, as a card gives them. They are taken on trust.
#pragma once

#include <string>
#include <vector>

#include "runtime/formats/onnx/translate/metadata.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Throws InputError for a name that is not known, or that does not fit the outputs' shapes.
Head stated_head(Graph& graph, const std::vector<ValueId>& outputs, const std::string& name,
                 const Metadata& metadata);

/// How many classes a column of class numbers can hold, by the labels or the ArgMax that fills it; else 0.
int classes_of_rows(const Graph& graph, const Metadata& metadata);

/// The end of a refusal: the lines to write in a card for the file at `path`, and what each head's name
/// means.
std::string advice_on_cards(const std::string& path);

}  // namespace saccade::onnx
