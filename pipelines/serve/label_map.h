// The classes that Frigate knows. It goes by its own label map, not by the model's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace saccade::serve {

class LabelMap {
 public:
  /// `source` is what `load::read_labels` takes, or empty for Frigate's default. Throws InputError.
  explicit LabelMap(const std::string& source);

  /// Darknet's and VOC's spellings match COCO's. Empty for a label that the map lacks.
  std::optional<int> index_of(const std::string& label) const;
  /// The map's spelling, or else the label itself.
  std::string name_of(const std::string& label) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, int> indices_;  ///< By canonical name.
};

}  // namespace saccade::serve
