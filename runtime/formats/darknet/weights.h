// Darknet's .weights files: a header, then bare arrays whose lengths only the .cfg knows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace saccade::darknet {

class Weights {
 public:
  /// Holds no numbers, and counts those that are asked for.
  Weights() = default;
  /// Throws InputError unless the file holds exactly `count` numbers, as `cfg` calls for.
  Weights(const std::string& path, std::int64_t count, const std::string& cfg);

  bool present() const { return !bytes_.empty(); }
  /// Whether [connected] layers are stored as [input][output].
  bool transposed() const { return transposed_; }
  std::int64_t taken() const { return taken_; }

  /// The next `count` numbers, or none when there is no file. Throws InputError if one is not finite.
  std::vector<float> take(std::int64_t count);

 private:
  std::string path_, bytes_;
  std::int64_t header_bytes_ = 0;
  std::int64_t taken_ = 0;
  bool transposed_ = false;
};

}  // namespace saccade::darknet
