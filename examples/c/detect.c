/* Prints what a model finds in a picture.
   cc -std=c99 detect.c $(pkg-config --cflags --libs saccade) -o detect */
#include <saccade/saccade.h>
#include <stdio.h>

int main(int argc, char** argv) {
  const char* options[] = {"score", "0.4", "batch", "1", NULL};
  saccade_detector* detector = NULL;
  saccade_frame* frame = NULL;
  saccade_result* result = NULL;
  const char* const* labels;
  const saccade_detection* found;
  size_t classes, count = 0;

  if (argc != 3) {
    fputs("usage: detect MODEL PICTURE\n", stderr);
    return 2;
  }
  saccade_status status = saccade_detector_open(argv[1], options, &detector);
  if (!status) status = saccade_detector_labels(detector, &labels, &classes);
  if (!status) status = saccade_frame_read(argv[2], &frame);
  if (!status) status = saccade_detect(detector, frame, &result);
  if (!status) status = saccade_result_detections(result, &found, &count);
  if (status) fprintf(stderr, "%s\n", saccade_error());

  for (size_t i = 0; i < count; ++i)
    printf("%s %.9g at %.9g %.9g %.9g %.9g\n", labels[found[i].class_id], found[i].score, found[i].x1,
           found[i].y1, found[i].x2, found[i].y2);
  saccade_free(result);
  saccade_free(frame);
  saccade_free(detector);
  return status;
}
