#include "broker/server/refuse.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool refuse(struct reply *reply, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reply->message, sizeof(reply->message), format, arguments);
    va_end(arguments);
    reply->error = code;
    return false;
}

bool refuse_errno(struct reply *reply, const char *what)
{
    int code = errno;
    return refuse(reply, code, "%s: %s", what, strerror(code));
}
