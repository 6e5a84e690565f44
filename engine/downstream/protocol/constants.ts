// What both a session's client and a holder need. It imports nothing, since a holder must not load the SDK.

/** From the most talkative to the least. */
export const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/** How long a server that is offered roots gets to answer a ping. If it wants them, it asks before that. */
export const ROOTS_PING_MS = 250;
/** How long one that was given roots gets to answer a second ping, which shows that it has read them. */
export const ROOTS_READ_MS = 1000;
/** How long it then gets to check the folders. Nothing tells when it has. */
export const ROOTS_APPLY_MS = 50;
