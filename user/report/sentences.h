/* The text report's sentences, so that other formats say the same in the same words. */
#pragma once

#include "report/report.h"

enum sentence_kinds {
    SENTENCES_WARNINGS = 1 << 0, /* OOM kills, crashes, and what makes the profile incomplete */
    SENTENCES_FINDINGS = 1 << 1,
    SENTENCES_NOTES = 1 << 2,
    SENTENCES_CAVEATS = SENTENCES_WARNINGS | SENTENCES_NOTES,
    SENTENCES_VERDICTS = 1 << 3, /* what a figure of lost bytes leaves out */
    SENTENCES_STYLED = 1 << 4,   /* with a terminal's colour codes, the only controls in them */
};

/* An array that owns its strings. Each is one line of UTF-8, escaped as for a terminal. */
GPtrArray *sentences_new(const struct job *job, const struct report_options *options,
                         enum sentence_kinds kinds);

/* The caveats of a format that has only the measure that the options choose. */
GPtrArray *sentences_on_weights(const struct job *job, const struct report_options *options);
