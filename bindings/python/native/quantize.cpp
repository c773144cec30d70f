// `saccade.quantize`.
#include <nlohmann/json.hpp>

#include "pipelines/core/result.h"
#include "pipelines/sources/inputs.h"
#include "runtime/api/c/handles.h"
#include "runtime/load/quantise_file.h"

namespace saccade::python {

struct QuantizeRequest {
  const char* model;
  const char* const* options;
  const char* const* calibration;  ///< It ends in a null.
  const char* output;
  const char* report;  ///< It may be empty.
  double max_loss;
  int (*is_cancelled)();
  const char* summary;  ///< The answer, in JSON. It lasts until this thread's next request.
};

extern "C" saccade_status saccade_python_quantize(QuantizeRequest* request) {
  return c_api::guarded([&] {
    load::QuantiseJob job;
    job.model = c_api::model_options_of(request->model, request->options);
    job.output = request->output;
    job.report = request->report;
    job.max_loss = request->max_loss;
    std::vector<std::string> inputs;
    for (const char* const* input = request->calibration; *input != nullptr; ++input)
      inputs.emplace_back(*input);
    if (!inputs.empty()) job.open_calibration = [&] { return sources::open_inputs(inputs); };
    job.progress = [&](const std::string&, std::int64_t, std::int64_t) {
      if (request->is_cancelled() != 0) throw Error("it was cancelled");
    };
    thread_local std::string summary;
    summary = json_text(load::to_json(load::quantise_file(job)));
    request->summary = summary.c_str();
  });
}

}  // namespace saccade::python
