// This is all that code outside the engine may import of alerts and the heartbeat.

export { AlertChannel, type AlertTest } from './alert-channel.js';
