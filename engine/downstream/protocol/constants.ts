// What both a session's client and a holder need. It imports nothing, since a holder must not load the SDK.

/** From the most talkative to the least. */
export const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/** How long a server that is offered roots gets to answer a ping, and then to check the folders that it was given. */
export const ROOTS_PING_MS = 250;
export const ROOTS_APPLY_MS = 50;
