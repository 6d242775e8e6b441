/* Pyroscope's push API: a series for each service, with its profile in pprof's format. */
#include "agent/push/protocol.h"
#include "base/cleanup.h"
#include "out/output.h"
#include "out/protobuf.h"
#include "pyroscope.pb-c.h"

static const char *const label_names[SERVICE_LABELS] = {
	[LABEL_HOST] = "host",
	[LABEL_SERVICE] = "service_name",
	[LABEL_UNIT] = "unit",
	[LABEL_CONTAINER] = "container",
	[LABEL_CONTAINER_ID] = "container_id",
	[LABEL_POD] = "pod",
	[LABEL_POD_UID] = "pod_uid",
	[LABEL_NAMESPACE] = "namespace",
};

static void write_series(FILE *out, const struct report *whole, const struct service *service)
{
	const struct report part = { .command = whole->command,
				     .start_ns = whole->start_ns,
				     .end_ns = whole->end_ns,
				     .provenance.unix_offset_ns = whole->provenance.unix_offset_ns,
				     .profile = &service->profile };
	Pyroscope__Label labels[SERVICE_LABELS + 1], *list[SERVICE_LABELS + 1];
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT;
	autofree char *pprof = output_render(FORMAT_PPROF, &part, &sample.raw_profile.len);

	for (int i = -1; i < SERVICE_LABELS; i++) {
		Pyroscope__Label *label = &labels[series.n_labels];

		if (i >= 0 && !service->labels[i])
			continue;
		*label = (Pyroscope__Label)PYROSCOPE__LABEL__INIT;
		label->name = (char *)(i < 0 ? "__name__" : label_names[i]);
		label->value = (char *)(i < 0 ? whole->command : service->labels[i]);
		list[series.n_labels++] = label;
	}
	sample.raw_profile.data = (uint8_t *)pprof;
	series.labels = list;
	series.sample = &sample;
	request.series = &series;
	protobuf_write(out, &request.base);
}

static void write_request(FILE *out, const struct report *report, const struct services *services)
{
	for (const struct service *service = services->table; service; service = service->hh.next)
		write_series(out, report, service);
}

static bool may_retry(long status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501);
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	.write = write_request,
	.may_retry = may_retry,
};
