#include "kwork/ranking.h"

#include "base/util.h"

static int compare_by(enum kwork_order order, const struct kwork_ranked *a,
		      const struct kwork_ranked *b)
{
	const struct kwork_sums *x = &a->total->sums, *y = &b->total->sums;

	switch (order) {
	case ORDER_TOTAL:
		return compare(y->total_ns, x->total_ns);
	case ORDER_AVERAGE:
		return compare(average_of(y->total_ns, y->count),
			       average_of(x->total_ns, x->count));
	case ORDER_MAX:
		return compare(y->max_ns, x->max_ns);
	case ORDER_COUNT:
		return compare(y->count, x->count);
	case ORDER_P50:
		return compare(b->p50_ns, a->p50_ns);
	case ORDER_P99:
		return compare(b->p99_ns, a->p99_ns);
	case ORDER_NAME:
		return strcmp(a->total->place.name.name, b->total->place.name.name);
	case ORDER_CPU:
		return compare(a->total->place.cpu, b->total->place.cpu);
	default:
		return 0;
	}
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct kwork_options *options = context;
	int result = 0;

	vec_each(order, &options->order)
		result = result ?: compare_by(*order, a, b);
	result = result ?:
			  compare_by(options->view == KWORK_LATENCY ? ORDER_AVERAGE : ORDER_TOTAL, a,
				    b);
	return result ?: compare_by(ORDER_NAME, a, b) ?: compare_by(ORDER_CPU, a, b);
}

kwork_ranking kwork_rank(const struct kwork_totals *totals, const struct kwork_options *options)
{
	kwork_ranking rows = {};

	for (const struct kwork_total *total = totals->rows; total; total = total->hh.next) {
		struct kwork_ranked row = {
			total,
			histogram_percentile(&total->histogram, 50, total->sums.max_ns),
			histogram_percentile(&total->histogram, 99, total->sums.max_ns),
		};

		if (kwork_name_matches(total->place.name.name, options->name))
			vec_push(&rows, row);
	}
	if (rows.len)
		qsort_r(rows.at, rows.len, sizeof(*rows.at), compare_rows, (void *)options);
	return rows;
}
