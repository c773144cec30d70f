// The names of a model's classes.
#pragma once

#include <string>
#include <vector>

#include "runtime/graph/model.h"

namespace saccade::load {

/// `source` is a file (a list, Darknet's .data, a Caffe label map or an Ultralytics YAML), or the name of a
/// list that is built in: "coco" or "voc". A class that a map skips is named by its number. Where numbers in
/// the file can be taken in two ways, the count of `head`'s classes decides.
std::vector<std::string> read_labels(const std::string& source, const Head* head = nullptr);

bool is_built_in_labels(const std::string& source);

/// A name without its case, blanks and punctuation, and with COCO's word where VOC and Darknet have another.
std::string canonical_name(const std::string& name);

/// Gives a detector `labels`, which came from `source`. They may leave out a background class.
void set_labels(Model& model, std::vector<std::string> labels, const std::string& source);

/// For a detector whose file has none: the only .names beside it with the right count, or else numbers.
void find_labels(Model& model, bool warn);

/// Each of `classes` is a label or a class number.
std::vector<int> class_ids(const Model& model, const std::vector<std::string>& classes);

}  // namespace saccade::load
