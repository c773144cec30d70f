// The routes that show and change cameras. docs/changes.md describes them.
#include <string_view>

#include "pipelines/config/camera_keys.h"
#include "pipelines/service/change_queue.h"

namespace saccade::service {
namespace {

using config::Document;

constexpr std::string_view kCameraPath = "/api/v1/cameras/";
constexpr std::size_t kMaxCameraBytes = 256 << 10;

struct NotFound : Error {
  using Error::Error;
};

std::string camera_in(const http::Request& request) { return request.path.substr(kCameraPath.size()); }

std::string keys_of_camera(const Document& document, const std::string& name) {
  const std::optional<std::string> keys = config::show_camera(document, name);
  if (!keys) throw NotFound("no camera is named '" + name + "'");
  return *keys;
}

http::Response get_camera(ChangeQueue& queue, const http::Request& request) {
  return {200, "application/json", keys_of_camera(*queue.document(), camera_in(request))};
}

http::Response put_camera(ChangeQueue& queue, const http::Request& request) {
  const std::string name = camera_in(request);
  const auto answer = std::make_shared<http::Response>(http::Response{200, "application/json"});
  queue.submit("set camera " + name, [name, body = request.body, answer](const Document& document) {
    const Document next{document.file, config::with_camera(document, name, body)};
    if (!config::show_camera(document, name)) answer->status = 201;
    answer->body = keys_of_camera(next, name);
    return next.changes;
  });
  return *answer;
}

http::Response delete_camera(ChangeQueue& queue, const http::Request& request) {
  const std::string name = camera_in(request);
  queue.submit("removed camera " + name, [name](const Document& document) {
    keys_of_camera(document, name);
    return config::without_camera(document, name);
  });
  return {204};
}

http::Response get_changes(ChangeQueue& queue, const http::Request&) {
  return {200, "application/yaml", config::to_yaml(queue.document()->changes)};
}

http::Response undo_changes(ChangeQueue& queue, const http::Request& request) {
  if (request.query.count("camera") == 0) {
    queue.submit("undid every change", [](const Document&) { return config::Changes(); });
    return {204};
  }
  const std::string name = request.query.at("camera");
  queue.submit("undid the changes to camera " + name, [name](const Document& document) {
    config::Changes changes = document.changes;
    if (changes.erase(name) == 0) throw NotFound("there is no change to a camera named '" + name + "'");
    return changes;
  });
  return {204};
}

}  // namespace

http::Routes change_routes(ChangeQueue& queue) {
  const auto with_queue = [&](auto* handler) {
    return [&queue, handler](const http::Request& request) {
      try {
        return handler(queue, request);
      } catch (const InputError&) {
        throw;
      } catch (const NotFound& error) {
        return http::text_response(404, error.what());
      } catch (const Error& error) {  // Such as a full disk. It is the admin who reads this.
        return http::text_response(503, error.what());
      }
    };
  };
  using http::Access;
  const std::string camera = std::string(kCameraPath) + "*";
  return {{"GET", camera, Access::viewer, with_queue(&get_camera)},
          {"PUT", camera, Access::admin, with_queue(&put_camera), kMaxCameraBytes},
          {"DELETE", camera, Access::admin, with_queue(&delete_camera)},
          {"GET", "/api/v1/changes", Access::viewer, with_queue(&get_changes)},
          {"DELETE", "/api/v1/changes", Access::admin, with_queue(&undo_changes), 0, {"camera"}}};
}

}  // namespace saccade::service
