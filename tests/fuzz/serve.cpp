// What `serve`'s clients send.
#include "hal/frames/layout.h"
#include "pipelines/serve/form.h"
#include "pipelines/serve/frigate.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

std::vector<std::string_view> halves_of(std::string_view bytes) {
  const std::size_t zero = bytes.find('\0');
  if (zero == std::string_view::npos) return {bytes};
  return {bytes.substr(0, zero), bytes.substr(zero + 1)};
}

}  // namespace

void form(std::string_view bytes) try {
  const std::vector<std::string_view> halves = halves_of(bytes);
  const std::string_view body = halves.back();
  for (const auto& [name, part] : serve::parse_form(std::string(halves.front()), body))
    expect(part.begin() >= body.begin() && part.end() <= body.end(), "a part lies within the body");
} catch (const InputError&) {
}

void frigate(std::string_view bytes) {
  const std::vector<std::string_view> parts = halves_of(bytes);
  serve::FrigateRequest request;
  try {
    request = serve::parse_frigate_request(parts, false);
  } catch (const InputError& error) {
    return expect(serve::frigate_error(error.what()).size() != 480, "an error is never taken for detections");
  }
  if (request.kind != serve::FrigateRequest::Kind::picture) return;
  hal::frames::check_frame(request.picture);
  const std::size_t samples = std::size_t{3} * request.picture.width * request.picture.height;
  expect(parts[1].size() == samples || parts[1].size() == 4 * samples,
         "a picture is the whole of its tensor");
}

}  // namespace saccade::fuzz
