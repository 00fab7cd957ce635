/* meander help */
#include "framework.h"

static mdr_status run(cli_call *call, mdr_error *err) {
    call->json = false;
    return cli_print_help(call->arguments, err);
}

const cli_command help_command = {
    .name = "help",
    .order = 1000,
    .summary = "List the commands, or explain one",
    .arguments = "[COMMAND...]",
    .example = "meander help optimize",
    .run = run,
};
