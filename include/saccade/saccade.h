/* The C interface, in C99. docs/c.md has an example.

   Every function that can fail returns a status, and leaves the cause in `saccade_error`. It then makes no
   handle. A handle that is null, freed or of another kind gives SACCADE_INPUT_ERROR. Any thread may use any
   handle: calls on the same one take turns. Memory that a handle lends lasts until the handle is freed. */
#ifndef SACCADE_SACCADE_H
#define SACCADE_SACCADE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum saccade_status {
  SACCADE_OK = 0,
  SACCADE_ERROR = 1,       /* Any failure but the next two. */
  SACCADE_INPUT_ERROR = 2, /* A bad argument or a bad file. */
  SACCADE_DEVICE_ERROR = 3 /* Only a new process can use the GPU again. */
} saccade_status;

/* Why this thread's last failed call failed. It is never null, and lasts until the thread's next failure. */
const char* saccade_error(void);

/* Such as "0.2.0". */
const char* saccade_version(void);

/* Frees a handle of any kind. Null is allowed. */
saccade_status saccade_free(void* handle);

/* ---- The log */

enum { SACCADE_LOG_DEBUG, SACCADE_LOG_INFO, SACCADE_LOG_WARNING, SACCADE_LOG_ERROR };

/* It is called on any thread, one call at a time, and must not call saccade. */
typedef void (*saccade_log_callback)(int level, const char* message, void* user);

/* Sends the log to `callback`, or with null to standard error again. The old one is not called afterwards. */
void saccade_set_log_callback(saccade_log_callback callback, void* user);

/* ---- Frames */

typedef struct saccade_frame saccade_frame;

/* Eight bits a sample. NV12 has two planes, I420 three, and the others one. */
enum {
  SACCADE_RGB,
  SACCADE_BGR,
  SACCADE_RGBA,
  SACCADE_BGRA,
  SACCADE_GREY,
  SACCADE_NV12,
  SACCADE_I420,
  SACCADE_YUYV,
  SACCADE_UYVY
};
enum { SACCADE_HOST_MEMORY, SACCADE_DEVICE_MEMORY };
enum { SACCADE_BT601, SACCADE_BT709 };

typedef struct saccade_plane {
  const void* data;
  size_t pitch; /* Bytes from one row to the next. */
  size_t size;  /* Bytes that may be read from `data`. */
} saccade_plane;

/* Zero stands for RGB, upright, in host memory. */
typedef struct saccade_pixels {
  int width, height; /* As stored, before `rotation`. */
  int format;
  int memory;     /* Device memory is of the GPU's primary context, and your writes to it have finished. */
  int matrix;     /* For YUV formats only, like `full_range`. */
  int full_range; /* 0 or 1 */
  int rotation;   /* The clockwise turn that makes the picture upright: 0, 90, 180 or 270. */
  saccade_plane planes[3];
} saccade_pixels;

typedef void (*saccade_release_callback)(void* user);

/* A view of your pixels, with no copy. Keep them unchanged until `release` is called: once, on any thread,
   when the frame is freed and no detector is reading it. It may be null, and must not call saccade. It is not
   called if this fails. */
saccade_status saccade_frame_wrap(const saccade_pixels* pixels, saccade_release_callback release, void* user,
                                  saccade_frame** frame);

/* Reads a JPEG, PNG, WebP or BMP file, and turns it as its EXIF says. */
saccade_status saccade_frame_read(const char* path, saccade_frame** frame);

/* ---- Results. All are in the upright frame's pixels. */

typedef struct saccade_result saccade_result;

typedef struct saccade_detection {
  int class_id; /* An index into the detector's labels. */
  float score;
  float x1, y1, x2, y2;
} saccade_detection;

typedef struct saccade_keypoint {
  float x, y, score;
} saccade_keypoint;

typedef struct saccade_corner {
  float x, y;
} saccade_corner;

typedef struct saccade_mask {
  int x, y, width, height; /* The rectangle of the frame that it lies in. */
  const uint8_t* pixels;   /* Row after row: 1 for the object, and 0 for the rest. */
} saccade_mask;

/* The upright frame's. */
saccade_status saccade_result_size(const saccade_result* result, int* width, int* height);

/* By falling score. */
saccade_status saccade_result_detections(const saccade_result* result, const saccade_detection** detections,
                                         size_t* count);

/* What the detection at `index` carries. Where the model gives no such thing, the pointer is null and the
   count or the rectangle is zero. An oriented box has four corners, clockwise. */
saccade_status saccade_result_keypoints(const saccade_result* result, size_t index,
                                        const saccade_keypoint** keypoints, size_t* count);
saccade_status saccade_result_corners(const saccade_result* result, size_t index,
                                      const saccade_corner** corners, size_t* count);
saccade_status saccade_result_mask(const saccade_result* result, size_t index, saccade_mask* mask);

/* ---- Detecting */

typedef struct saccade_detector saccade_detector;

/* `model` is a .cfg, .prototxt, .onnx, .sac, card, or catalogue name. `options` is null, or the command
   line's model options as keys and values that end in a null, as {"score", "0.4", "classes", "person,car",
   NULL}. */
saccade_status saccade_detector_open(const char* model, const char* const* options,
                                     saccade_detector** detector);

saccade_status saccade_detector_labels(const saccade_detector* detector, const char* const** labels,
                                       size_t* count);

/* The most frames that `saccade_submit` takes. */
saccade_status saccade_detector_batch(const saccade_detector* detector, size_t* batch);

/* One frame, while no batch is in flight. */
saccade_status saccade_detect(saccade_detector* detector, const saccade_frame* frame,
                              saccade_result** result);

/* Starts on a batch of frames, of any sizes and formats. Two batches may be in flight. The frames may be
   freed at once. */
saccade_status saccade_submit(saccade_detector* detector, saccade_frame* const* frames, size_t count);

/* Waits for the oldest batch in flight, which has `count` frames, and makes a result for each. */
saccade_status saccade_collect(saccade_detector* detector, saccade_result** results, size_t count);

/* ---- Tracking */

typedef struct saccade_tracker saccade_tracker;

/* For one camera. `options` are as above, with the keys "score", "lost_after" and "parked_for". */
saccade_status saccade_tracker_open(const char* const* options, saccade_tracker** tracker);

/* Takes the next frame's detections and its time on any clock. Writes each detection's track to `ids`,
   counting from 1, or 0 for a weak one that continues no track. */
saccade_status saccade_tracker_update(saccade_tracker* tracker, double seconds,
                                      const saccade_detection* detections, size_t count, int64_t* ids);

#ifdef __cplusplus
}
#endif

#endif
