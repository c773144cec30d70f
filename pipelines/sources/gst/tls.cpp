#include "pipelines/sources/gst/tls.h"

#include <fmt/core.h>
#include <gio/gio.h>

#include "saccade/error.h"

namespace saccade::gst {
namespace {

void free_certificates(gpointer list, GClosure* /*closure*/) {
  g_list_free_full(static_cast<GList*>(list), g_object_unref);
}

/// It is asked only of a certificate that has failed. A camera's own is seldom made out to its address, or in
/// date, so one that the user has given is taken as it is. Of another, rtspsrc would say only "generic
/// error".
gboolean accept_certificate(GstElement* source, gpointer, GTlsCertificate* shown, guint, gpointer given) {
  for (const GList* entry = static_cast<GList*>(given); entry != nullptr; entry = entry->next)
    if (g_tls_certificate_is_same(shown, G_TLS_CERTIFICATE(entry->data)) != FALSE) return TRUE;
  GST_ELEMENT_ERROR(source, RESOURCE, OPEN_READ,
                    ("the camera's TLS certificate is not trusted: give it, or its authority's, as ca_file"),
                    (nullptr));
  return FALSE;
}

}  // namespace

void trust_certificates(GstElement* source, const std::string& ca_file) {
  GList* given = nullptr;
  if (!ca_file.empty()) {
    GError* raw = nullptr;
    given = g_tls_certificate_list_new_from_file(ca_file.c_str(), &raw);
    GTlsDatabase* database = given != nullptr ? g_tls_file_database_new(ca_file.c_str(), &raw) : nullptr;
    const Ref<GError> error(raw);
    if (database == nullptr) {
      free_certificates(given, nullptr);
      throw InputError(
          fmt::format("{}: {}", ca_file, error ? error->message : "it holds no PEM certificate"));
    }
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(source), "tls-database") != nullptr)
      g_object_set(source, "tls-database", database, nullptr);
    g_object_unref(database);
  }
  if (g_signal_lookup("accept-certificate", G_OBJECT_TYPE(source)) == 0)
    return free_certificates(given, nullptr);
  g_signal_connect_data(source, "accept-certificate", G_CALLBACK(accept_certificate), given,
                        free_certificates, GConnectFlags());
}

}  // namespace saccade::gst
