// Frames in, boxes out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "saccade/error.h"
#include "saccade/frame.h"

namespace saccade {

namespace engine {
// The library's own, and not installed.
class Engine;
struct MaskGrid;
}  // namespace engine

/// The model options of the command line, with the same names and values. What is left empty comes from the
/// model's card, then from its file, then from the machine.
struct ModelOptions {
  std::string model;  ///< A .cfg, .prototxt, .onnx, .sac, card, or catalogue name.
  std::string weights;
  std::string labels;
  std::string precision;  ///< auto, fp32, fp16 or int8
  std::string backend;    ///< auto, tensor-core, dp4a, cuda, cudnn, cpu, reference or opencl
  std::optional<int> as_sm, gpu, threads, batch;
  std::string size;  ///< WxH
  std::optional<float> score, iou;
  std::vector<std::string> classes;
  std::vector<float> mean, scale;  ///< One number, or one for each channel.
  std::string channels;            ///< rgb or bgr
  std::string resize;              ///< stretch, letterbox or top-left
  std::optional<int> max_detections;
};

struct Detection {
  int class_id = 0;  ///< The model's own index into `Detector::labels()`.
  float score = 0;
  float x1 = 0, y1 = 0, x2 = 0, y2 = 0;  ///< In the upright frame's pixels, clipped to it.
};

/// A frame's detections, by falling score.
using Detections = std::vector<Detection>;

/// In the upright frame's pixels. One that the model places beyond the frame is left there.
struct Keypoint {
  float x = 0, y = 0;
  float score = 0;  ///< That it is visible; 1 where the model does not say.
};

struct Corner {
  float x = 0, y = 0;
};

/// Clockwise, in the upright frame's pixels. They are not clipped, so that they stay a rectangle.
using OrientedBox = std::array<Corner, 4>;

/// The pixels that belong to an object. It is held at the model's coarse resolution, and is cheap to copy.
struct InstanceMask {
  int x = 0, y = 0, width = 0, height = 0;  ///< The rectangle of the upright frame that it lies in.
  std::shared_ptr<const engine::MaskGrid> grid;

  /// The rectangle, row after row: 1 for the object, and 0 for the rest.
  std::vector<std::uint8_t> pixels() const;
};

/// A frame's detections with what they carry. Each array after the first has an entry for each detection, or
/// is empty where the model gives no such thing.
struct Instances {
  Detections detections;
  std::vector<InstanceMask> masks;
  std::vector<std::vector<Keypoint>> keypoints;
  std::vector<OrientedBox> corners;  ///< The detection itself is then the upright box round these.
};

/// A loaded model. Use it from one thread at a time.
class Detector {
 public:
  explicit Detector(const ModelOptions& options);
  Detector(Detector&&) noexcept;
  Detector& operator=(Detector&&) noexcept;
  ~Detector();

  Detections detect(const Frame& frame);
  /// As `detect`, with the masks, keypoints or corners of a model that has them.
  Instances detect_instances(const Frame& frame);

  /// Starts on up to `batch()` frames, of any sizes and formats. Two batches may be in flight.
  void submit(const std::vector<Frame>& frames);
  /// Waits for the oldest batch in flight. Throws Error, and the batch is lost, if a frame overflowed.
  std::vector<Detections> collect();
  std::vector<Instances> collect_instances();

  /// Plans the model again for another input size and batch. Nothing may be in flight.
  void reshape(int width, int height, int batch);

  int batch() const;
  const std::vector<std::string>& labels() const;

 private:
  std::unique_ptr<engine::Engine> engine_;
};

}  // namespace saccade
