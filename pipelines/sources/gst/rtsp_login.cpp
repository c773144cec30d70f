// rtspsrc knows only the plainest digest: MD5 with no qop. It shows responses to nothing but its extensions,
// so one of ours takes any other challenge, and leaves in its place one with no nonce. That makes rtspsrc
// repeat the request with no answer of its own, and we add ours.
#include "pipelines/sources/gst/rtsp_login.h"

#include <fmt/core.h>
#include <gst/rtsp/gstrtspextension.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/problems.h"
#include "base/text.h"

namespace saccade::gst {
namespace {

std::string in_quotes(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) result += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return result + '"';
}

std::string text_property(GstElement* element, const char* name) {
  gchar* raw = nullptr;
  g_object_get(element, name, &raw, nullptr);
  const Ref<gchar> text(raw);
  return text ? text.get() : "";
}

/// One WWW-Authenticate header of the scheme Digest.
class Challenge {
 public:
  explicit Challenge(const GstRTSPAuthCredential& header) {
    for (GstRTSPAuthParam** each = header.params; each != nullptr && *each != nullptr; ++each)
      parameters_[lower_case((*each)->name)] = (*each)->value;
  }

  bool is_plain() const { return !has("qop") && algorithm() == "md5"; }
  /// The password was right, and only the nonce was too old.
  bool is_stale() const { return lower_case(get("stale")) == "true"; }
  bool can_be_answered() const { return checksum() && (!has("qop") || offers_auth()); }
  std::string describe() const {
    return printable(has("qop") ? fmt::format("{} with qop={}", algorithm(), get("qop")) : algorithm());
  }

  /// The Authorization header for the next request.
  std::string answer(const std::string& user, const std::string& password, const std::string& method,
                     const std::string& uri) {
    const std::string nonce = get("nonce"), count = fmt::format("{:08x}", ++uses_);
    const bool for_session = algorithm().find("-sess") != std::string::npos;
    std::string secret = hash(fmt::format("{}:{}:{}", user, get("realm"), password));
    if (for_session) secret = hash(fmt::format("{}:{}:{}", secret, nonce, client_nonce_));
    const std::string nonces = has("qop") ? fmt::format("{}:{}:{}:auth", nonce, count, client_nonce_) : nonce;
    const std::string response = hash(fmt::format("{}:{}:{}", secret, nonces, hash(method + ":" + uri)));

    std::string header =
        fmt::format("Digest username={}, realm={}, nonce={}, uri={}, response={}", in_quotes(user),
                    in_quotes(get("realm")), in_quotes(nonce), in_quotes(uri), in_quotes(response));
    if (has("algorithm")) header += ", algorithm=" + get("algorithm");
    if (has("opaque")) header += ", opaque=" + in_quotes(get("opaque"));
    if (has("qop")) header += ", qop=auth, nc=" + count;
    if (has("qop") || for_session) header += ", cnonce=" + in_quotes(client_nonce_);
    return header;
  }

 private:
  bool has(const char* name) const { return parameters_.count(name) != 0; }
  std::string get(const char* name) const { return has(name) ? parameters_.at(name) : ""; }
  std::string algorithm() const { return has("algorithm") ? lower_case(get("algorithm")) : "md5"; }

  bool offers_auth() const {
    std::istringstream offers(lower_case(get("qop")));
    for (std::string offer; std::getline(offers, offer, ',');)
      if (trimmed(offer) == "auth") return true;
    return false;
  }

  std::optional<GChecksumType> checksum() const {
    const std::string name = algorithm();
    if (name == "md5" || name == "md5-sess") return G_CHECKSUM_MD5;
    if (name == "sha-256" || name == "sha-256-sess") return G_CHECKSUM_SHA256;
    return std::nullopt;
  }

  std::string hash(const std::string& text) const {
    return Ref<gchar>(g_compute_checksum_for_string(checksum().value(), text.c_str(), -1)).get();
  }

  std::map<std::string, std::string> parameters_;
  std::string client_nonce_ = fmt::format("{:08x}{:08x}", g_random_int(), g_random_int());
  std::uint32_t uses_ = 0;
};

std::vector<Challenge> challenges_in(GstRTSPMessage* response) {
  std::vector<Challenge> challenges;
  GstRTSPAuthCredential** headers =
      gst_rtsp_message_parse_auth_credentials(response, GST_RTSP_HDR_WWW_AUTHENTICATE);
  for (GstRTSPAuthCredential** each = headers; each != nullptr && *each != nullptr; ++each)
    if ((*each)->scheme == GST_RTSP_AUTH_DIGEST) challenges.emplace_back(**each);
  gst_rtsp_auth_credentials_free(headers);
  return challenges;
}

/// One rtspsrc's, which sends one request at a time.
class Login {
 public:
  explicit Login(GstElement* source) : source_(source) {}

  /// False where it is not to be sent.
  bool prepare(GstRTSPMessage* message) {
    const auto& request = message->type_data.request;
    if (challenge_ && !challenge_->can_be_answered()) {
      GST_ELEMENT_ERROR(source_, RESOURCE, SETTINGS,
                        ("the camera insists on a digest login by %s: set it to MD5 or SHA-256",
                         challenge_->describe().c_str()),
                        (nullptr));
      return false;
    }
    if (is_one_try_too_many(request.method, request.uri)) {
      GST_ELEMENT_ERROR(source_, RESOURCE, NOT_AUTHORIZED, ("Unauthorized"), (nullptr));
      return false;
    }
    if (!challenge_) return true;
    const std::string answer =
        challenge_->answer(text_property(source_, "user-id"), text_property(source_, "user-pw"),
                           gst_rtsp_method_as_text(request.method), request.uri);
    gst_rtsp_message_remove_header(message, GST_RTSP_HDR_AUTHORIZATION, -1);
    gst_rtsp_message_add_header(message, GST_RTSP_HDR_AUTHORIZATION, answer.c_str());
    return true;
  }

  void read(GstRTSPMessage* response) {
    const std::vector<Challenge> offered = challenges_in(response);
    if (offered.empty()) return;
    if (offered.front().is_stale()) --tries_;
    challenge_.reset();
    if (offered.back().is_plain()) return;  // which is the one that rtspsrc answers
    const auto known = std::find_if(offered.begin(), offered.end(),
                                    [](const Challenge& each) { return each.can_be_answered(); });
    challenge_ = known != offered.end() ? *known : offered.front();
    gst_rtsp_message_remove_header(response, GST_RTSP_HDR_WWW_AUTHENTICATE, -1);
    gst_rtsp_message_add_header(response, GST_RTSP_HDR_WWW_AUTHENTICATE, "Digest realm=\"answered\"");
    // Its own keep-alives do not pass through `prepare`, and each would be a failed login.
    g_object_set(source_, "do-rtsp-keep-alive", FALSE, nullptr);
  }

 private:
  /// rtspsrc sends a request up to ten times while it is refused, and a camera counts each as a failed login.
  /// The first has no password, so two are allowed. Once a stream is being set up, a repeat is a keep-alive.
  bool is_one_try_too_many(GstRTSPMethod method, const char* uri) {
    admitted_ |= method != GST_RTSP_OPTIONS && method != GST_RTSP_DESCRIBE;
    if (admitted_) return false;
    const std::string line = std::to_string(method) + uri;
    tries_ = std::exchange(last_request_, line) == line ? tries_ + 1 : 1;
    return tries_ > 2;
  }

  GstElement* const source_;
  std::optional<Challenge> challenge_;  ///< Empty where logging in is left to rtspsrc.
  std::string last_request_;
  int tries_ = 0;
  bool admitted_ = false;
};

/// An extension is not told whose it is. But a request and its response are on one thread.
thread_local std::weak_ptr<Login> awaiting_response;

gboolean before_send(GstElement*, GstRTSPMessage* message, gpointer state) {
  if (message->type != GST_RTSP_MESSAGE_REQUEST) return TRUE;
  const auto& login = *static_cast<std::shared_ptr<Login>*>(state);
  awaiting_response = login;
  return login->prepare(message) ? TRUE : FALSE;
}

void init_extension(gpointer interface, gpointer) {
  auto& extension = *static_cast<GstRTSPExtensionInterface*>(interface);
  extension.before_send = [](GstRTSPExtension*, GstRTSPMessage*) {  // It comes ahead of the signal.
    awaiting_response.reset();
    return GST_RTSP_OK;
  };
  extension.after_send = [](GstRTSPExtension*, GstRTSPMessage*, GstRTSPMessage* response) {
    const std::shared_ptr<Login> login = std::exchange(awaiting_response, {}).lock();
    if (login && response->type == GST_RTSP_MESSAGE_RESPONSE &&
        response->type_data.response.code != GST_RTSP_STS_OK)
      login->read(response);
    return GST_RTSP_OK;
  };
}

}  // namespace

void register_rtsp_login() {
  constexpr const char* kTypeName = "GstSaccadeRtspLogin";
  if (g_type_from_name(kTypeName) != 0) return;  // The process holds another copy of this library.
  const auto init_class = [](gpointer type_class, gpointer) {
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(type_class), "RTSP login",
                                          "Network/Extension/Protocol", "Reads digest challenges", "saccade");
  };
  const GType type = g_type_register_static_simple(GST_TYPE_ELEMENT, kTypeName, sizeof(GstElementClass),
                                                   init_class, sizeof(GstElement), nullptr, GTypeFlags());
  const GInterfaceInfo extension{init_extension, nullptr, nullptr};
  g_type_add_interface_static(type, GST_TYPE_RTSP_EXTENSION, &extension);
  gst_element_register(nullptr, "saccadertsplogin", GST_RANK_MARGINAL, type);
}

void manage_login(GstElement* source) {
  g_signal_connect_data(
      source, "before-send", G_CALLBACK(before_send),
      new std::shared_ptr<Login>(std::make_shared<Login>(source)),
      [](gpointer state, GClosure*) { delete static_cast<std::shared_ptr<Login>*>(state); }, GConnectFlags());
}

}  // namespace saccade::gst
