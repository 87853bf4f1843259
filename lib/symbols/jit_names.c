#include "symbols/jit_names.h"

#include <stdlib.h>

#include "base/clock.h"

/* A file's time is that of the last timer tick. */
#define FILE_TIME_SLACK_NS (12 * NS_PER_MS)

/* During the run, batches of small maps may take a hundredth of the time, at 4 ns for a byte. */
#define LARGEST_CHEAP_MAP (4 << 20)
#define REST_NS_PER_BYTE 400

struct question {
	struct perf_map_query query;
	uint64_t used_in;
	bool was_in_batch;
};

static bool is_open(const struct question *question)
{
	return question && !question->query.name && !question->query.is_ambiguous;
}

/* The new edition can name only the code that the old one was found not to list. */
static void begin_edition(struct jit_names *names)
{
	for (size_t i = 0; i < names->questions.size; i++) {
		struct question *question = names->questions.slots[i].value;

		if (!is_open(question))
			continue;
		question->query.is_ambiguous = question->query.most_size && !question->was_in_batch;
		question->query.least_size = question->query.most_size = 0;
	}
}

void jit_names_note_map(struct jit_names *names, const struct perf_map_state *map, uint64_t time)
{
	if (map->edition != names->map.edition)
		begin_edition(names);
	if (map->edition != names->map.edition || map->size != names->map.size) {
		names->earlier_map = names->map;
		names->earlier_checked_at = names->checked_at;
		names->has_news = true;
	}
	names->map = *map;
	names->checked_at = time;
}

uint64_t jit_names_ask(struct jit_names *names, uint64_t address, uint64_t time, uint64_t report)
{
	struct perf_map_query query = { .address = address, .most_size = names->map.size };

	if (names->map.modified_ns + FILE_TIME_SLACK_NS < time)
		query.least_size = names->map.size;
	else if (names->earlier_map.edition != names->map.edition)
		query.is_ambiguous = true;
	else if (names->earlier_checked_at <= time)
		query.least_size = names->earlier_map.size;
	query.key = hash_word(hash_word(hash_word(address, query.least_size), query.most_size),
			      2 * (uint64_t)names->map.edition + query.is_ambiguous);

	struct question *question = index_get(&names->questions, query.key);

	if (!question) {
		question = xcalloc(1, sizeof(*question));
		question->query = query;
		index_put(&names->questions, query.key, question);
		names->has_news = true;
	}
	question->used_in = report;
	return query.key;
}

bool jit_names_are_cheap(const struct jit_names *names, uint64_t now)
{
	return names->map.size <= LARGEST_CHEAP_MAP &&
	       now - names->answered_at >= names->map.size * REST_NS_PER_BYTE;
}

void jit_names_begin_batch(struct jit_names *names, struct perf_map_queries *batch, uint64_t now)
{
	for (size_t i = 0; i < names->questions.size; i++)
		if (is_open(names->questions.slots[i].value))
			VECTOR_ADD(*batch,
				   ((struct question *)names->questions.slots[i].value)->query);
	names->has_news = false;
	names->answered_at = now;
}

void jit_names_end_batch(struct jit_names *names, struct perf_map_queries *batch, bool was_read)
{
	names->was_unreadable = !was_read;
	for (size_t i = 0; i < batch->count; i++) {
		const struct perf_map_query *answer = &batch->items[i];
		struct question *question = index_get(&names->questions, answer->key);

		if (!was_read || !is_open(question)) {
			free(answer->name);
			continue;
		}
		question->query.name = answer->name;
		question->query.is_ambiguous = answer->is_ambiguous;
		question->was_in_batch = true;
	}
	free(batch->items);
	*batch = (struct perf_map_queries){ 0 };
}

const char *jit_names_answer(struct jit_names *names, uint64_t key, uint64_t report,
			     bool *is_ambiguous)
{
	struct question *question = index_get(&names->questions, key);

	*is_ambiguous = question && question->query.is_ambiguous;
	if (!question)
		return NULL;
	question->used_in = report;
	return question->query.name;
}

static void question_free(void *question)
{
	free(((struct question *)question)->query.name);
	free(question);
}

void jit_names_retire(struct jit_names *names, uint64_t oldest_report)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < names->questions.size; i++) {
		struct question *question = names->questions.slots[i].value;

		if (question && question->used_in >= oldest_report)
			index_put(&kept, question->query.key, question);
		else if (question)
			question_free(question);
	}
	index_free(&names->questions, NULL);
	names->questions = kept;
}

void jit_names_free(struct jit_names *names)
{
	index_free(&names->questions, question_free);
}
