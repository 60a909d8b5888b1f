import type { Service } from './systemd-unit.js';

export interface Agent extends Required<Omit<Service, 'user' | 'kind'>> {
  label: string;
  /** The file for its output. */
  log: string;
  comment: string;
}

/** launchd has no file of variables, so Node reads it. The keys are those of launchd.plist(5). */
export function launchdAgent(agent: Agent): string {
  const [node = '', ...script] = agent.command;
  const words = [node, `--env-file=${agent.environmentFile}`, ...script, ...agent.args];
  const variables = Object.entries<string | undefined>({
    ...agent.environment,
    RELAY_DATA_DIR: agent.dataDir,
  }).flatMap(([name, value]) => (value === undefined ? [] : `<key>${name}</key>${text(value)}`));
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- ${agent.comment} -->
<plist version="1.0">
<dict>
  <key>Label</key>${text(agent.label)}
  <key>ProgramArguments</key>
  <array>
    ${words.map(text).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join('\n    ')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key>
  <dict>
    <key>SuccessfulExit</key><false/>
  </dict>
  <key>ExitTimeOut</key><integer>300</integer>
  <key>StandardOutPath</key>${text(agent.log)}
  <key>StandardErrorPath</key>${text(agent.log)}
</dict>
</plist>
`;
}

const text = (value: string) =>
  `<string>${value.replace(/[&<>\r]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</string>`;
