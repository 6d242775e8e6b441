#include "agent/push/client.h"

/* Its checks of types are macros for functions that are called by name. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <sys/auxv.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/infile.h"

#define LIBRARY "libcurl.so.4"
#define CONNECT_TIMEOUT_S 5L
#define TIMEOUT_S 10L
#define MOST_HEADER_BYTES 16384
#define TOKEN_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

static void *library;
#define LOADED(function) ((typeof(function) *)dlsym(library, #function))
#define SET(self, option, value) LOADED(curl_easy_setopt)((self)->handle, option, value)

struct client {
	CURL *handle;
	struct curl_slist *headers;
	const _Atomic uint64_t *give_up_ns;
	char error[CURL_ERROR_SIZE];
};

static int load_library(const char *option)
{
	if (library)
		return 0;
	/* A static program has no interpreter, and can load no library of the system's. */
	if (!getauxval(AT_BASE))
		return log_unsupported(
			"--%s needs libcurl, which the static program cannot load; use the "
			"usual one",
			option);
	library = dlopen(LIBRARY, RTLD_NOW);
	if (!library || LOADED(curl_global_init)(CURL_GLOBAL_DEFAULT))
		return log_unsupported(
			"--%s needs " LIBRARY ", which does not load; install libcurl4", option);
	return 0;
}

static void add_header(struct client *self, const char *line)
{
	self->headers = LOADED(curl_slist_append)(self->headers, line);
	if (!self->headers)
		out_of_memory();
}

/* The line is not shown, as it may hold a secret. */
static int read_header(struct client *self, const struct infile *file, size_t number, char *line)
{
	size_t length, name;

	line += strspn(line, " \t");
	for (length = strlen(line); length && strchr(" \t\r", line[length - 1]);)
		line[--length] = '\0';
	if (!length || *line == '#')
		return 0;
	name = strspn(line, TOKEN_CHARACTERS);
	if (!name || line[name] != ':' || name + 1 == length || strchr(line, '\r'))
		return log_usage("%s, line %zu: this is no header; write it as Name: value",
				 file->name, number);
	add_header(self, line);
	return 0;
}

static int read_headers(struct client *self, const char *path)
{
	cleanup_with(infile_close) struct infile file = {};
	int err =
		infile_open(&file, path, "name a file with a line of Name: value for each header");
	char *rest;

	err = err ?: infile_read_all(&file);
	if (!err && file.size > MOST_HEADER_BYTES)
		return log_usage("%s has more than 16 KiB of headers; name the right file", path);
	rest = err				 ? NULL :
	       after_prefix(file.text, UTF8_BOM) ? file.text + strlen(UTF8_BOM) :
						   file.text;
	for (size_t number = 1; rest && !err; number++)
		err = read_header(self, &file, number, strsep(&rest, "\n"));
	return err;
}

/* The URL is not shown either. */
static int set_url(struct client *self, const struct client_settings *settings)
{
	const char *path = settings->protocol->path;
	autofree char *base = xstrdup(settings->url);
	autofree char *url = NULL;
	CURLU *parsed = LOADED(curl_url)();
	bool valid;

	while (has_suffix(base, "/"))
		base[strlen(base) - 1] = '\0';
	url = xasprintf("%s%s", base, has_suffix(base, path) ? "" : path);
	valid = (!strncasecmp(base, "http://", 7) || !strncasecmp(base, "https://", 8)) &&
		!strpbrk(base, "?#") && !LOADED(curl_url_set)(parsed, CURLUPART_URL, url, 0);
	LOADED(curl_url_cleanup)(parsed);
	if (!valid)
		return log_usage(
			"invalid --%s; give a URL without a query, such as http://HOST:PORT or "
			"https://HOST/PREFIX",
			settings->protocol->name);
	SET(self, CURLOPT_URL, url);
	return 0;
}

static size_t on_body(const char *data, UNUSED size_t one, size_t size, void *context)
{
	struct reply *reply = context;
	size_t taken = MIN(size, sizeof(reply->body) - 1 - reply->size);

	memcpy(reply->body + reply->size, data, taken);
	reply->size += taken;
	return size;
}

static int on_progress(void *context, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
		       UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	return now_ns() > *((const struct client *)context)->give_up_ns;
}

static void set_options(struct client *self, const struct client_settings *settings)
{
	autofree char *type = xasprintf("Content-Type: %s", settings->protocol->content_type);

	add_header(self, type);
	add_header(self, "Expect:");
	if (settings->protocol->gzip)
		add_header(self, "Content-Encoding: gzip");
	SET(self, CURLOPT_HTTPHEADER, self->headers);
	SET(self, CURLOPT_USERAGENT, "bpfprof/" BPFPROF_VERSION);
	SET(self, CURLOPT_NOSIGNAL, 1L);
	SET(self, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	SET(self, CURLOPT_TIMEOUT, TIMEOUT_S);
	SET(self, CURLOPT_ERRORBUFFER, self->error);
	SET(self, CURLOPT_WRITEFUNCTION, on_body);
	SET(self, CURLOPT_XFERINFOFUNCTION, on_progress);
	SET(self, CURLOPT_XFERINFODATA, self);
	SET(self, CURLOPT_NOPROGRESS, 0L);
	if (settings->ca_file) {
		SET(self, CURLOPT_CAINFO, settings->ca_file);
		SET(self, CURLOPT_CAPATH, NULL);
	}
}

int client_open(struct client **client, const struct client_settings *settings)
{
	int err = load_library(settings->protocol->name);
	struct client *self;

	if (err)
		return err;
	self = *client = xnew(struct client);
	self->give_up_ns = settings->give_up_ns;
	self->handle = LOADED(curl_easy_init)();
	if (!self->handle)
		out_of_memory();
	if (settings->ca_file && access(settings->ca_file, R_OK))
		return log_error(-errno,
				 "cannot read %s: %m; give --push-ca a file of certificates",
				 settings->ca_file);
	err = set_url(self, settings);
	if (!err && settings->headers_file)
		err = read_headers(self, settings->headers_file);
	if (!err)
		set_options(self, settings);
	return err;
}

void client_close(struct client *self)
{
	if (!self)
		return;
	LOADED(curl_easy_cleanup)(self->handle);
	LOADED(curl_slist_free_all)(self->headers);
	free(self);
}

struct reply client_post(struct client *self, const char *body, size_t size)
{
	struct reply reply = {};
	curl_off_t retry_after = 0;
	CURLcode result;

	self->error[0] = '\0';
	SET(self, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	SET(self, CURLOPT_POSTFIELDS, body);
	SET(self, CURLOPT_WRITEDATA, &reply);
	result = LOADED(curl_easy_perform)(self->handle);
	if (result) {
		reply.size =
			snprintf(reply.body, sizeof(reply.body), "%s",
				 *self->error ? self->error : LOADED(curl_easy_strerror)(result));
		return reply;
	}
	LOADED(curl_easy_getinfo)(self->handle, CURLINFO_RESPONSE_CODE, &reply.status);
	LOADED(curl_easy_getinfo)(self->handle, CURLINFO_RETRY_AFTER, &retry_after);
	reply.retry_after_s = MAX(retry_after, 0);
	return reply;
}
