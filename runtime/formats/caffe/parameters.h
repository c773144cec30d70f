// A layer's learned numbers: from the .caffemodel, or else from a filler that leaves nothing to chance.
#pragma once

#include <string>
#include <vector>

#include "runtime/formats/caffe/caffemodel.h"
#include "runtime/formats/caffe/prototxt.h"

namespace saccade::caffe {

class Parameters {
 public:
  /// With an empty path there is no file.
  explicit Parameters(const std::string& path);

  /// Null when there is no file, or the layer is not in it.
  const std::vector<Blob>* stored(const std::string& layer) const;

  /// Blob `index` of the `count` that the layer has. Without a file it is empty.
  std::vector<float> learned(const std::string& layer, int index, int count, const Shape& shape) const;

  /// As `learned`, but a blob that no file gives comes from a constant or bilinear `filler`. With no filler
  /// it is `otherwise`, as it is with no file and a random filler.
  std::vector<float> filled(const std::string& layer, int index, int count, const Shape& shape,
                            const Message& filler, float otherwise) const;

 private:
  /// Fillers, and layers that share a name, must not make a small file stand for a huge model.
  void hand_out(std::int64_t count) const;

  std::string path_;
  Blobs blobs_;
  mutable std::int64_t numbers_left_;
};

}  // namespace saccade::caffe
