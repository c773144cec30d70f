// The weights in a .caffemodel. Only layer names and blobs are read, which every fork numbers alike.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::caffe {

struct Blob {
  Shape shape;
  std::vector<float> numbers;
  bool raw = false;  ///< Stored as NVIDIA's and TI's forks store it.
};

/// Each layer's blobs, by its name.
using Blobs = std::map<std::string, std::vector<Blob>>;

Blobs read_caffemodel(const std::string& path);

/// A file of one blob, such as a mean image.
Blob read_binaryproto(const std::string& path);

}  // namespace saccade::caffe
