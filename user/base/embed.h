/* Embeds a text file, named from the top of the source tree, as a string. */
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator */
