import { useState } from 'preact/hooks';
import { contentApi, type UsageTotals } from '../api/content.js';
import { formatCount, formatNumber } from '../format.js';
import { useQuery } from '../state/use-query.js';
import '../styles/content-pages.css';
import { Empty, Loaded } from '../ui/feedback.js';
import { Field } from '../ui/form.js';
import { Fact, Page } from '../ui/layout.js';
import { DailyPlots } from '../usage/daily-plot.js';
import { formatCost } from '../usage/format-cost.js';
import { Runs, SumsBy } from '../usage/tables.js';

const DAYS_AT_FIRST = 30;

function firstPeriod() {
  const start = new Date();
  const since = Date.UTC(
    start.getFullYear(),
    start.getMonth(),
    start.getDate() - DAYS_AT_FIRST + 1,
  );
  return { since: new Date(since).toISOString().slice(0, 10), until: '' };
}

function Totals(totals: UsageTotals) {
  const { total, byModel, byProject } = totals;
  const unpriced =
    total.unpricedRuns > 0 && `Without ${formatCount(total.unpricedRuns, 'run')} of unknown cost`;
  return (
    <>
      <dl class="facts">
        <Fact name="Cost" note={unpriced}>
          {formatCost(total.costMicros)}
        </Fact>
        <Fact
          name="Tokens"
          note={`${formatNumber(total.inputTokens)} in, ${formatNumber(total.outputTokens)} out`}
        >
          {formatNumber(total.totalTokens)}
        </Fact>
        <Fact name="Runs">{formatNumber(total.runs)}</Fact>
      </dl>
      <DailyPlots {...totals} />
      <div class="columns">
        <SumsBy
          group="Model"
          rows={byModel.map((sum) => ({
            ...sum,
            id: sum.modelId,
            name: sum.modelId ?? 'No model given',
          }))}
        />
        <SumsBy
          group="Project"
          rows={byProject.map((sum) => ({
            ...sum,
            id: sum.projectId,
            name: sum.projectName ?? 'No project',
          }))}
        />
      </div>
    </>
  );
}

export function UsagePage() {
  const [period, setPeriod] = useState(firstPeriod);
  const bound = (label: string, name: keyof typeof period) => (
    <Field
      label={label}
      type="date"
      max="9999-12-31"
      value={period[name]}
      onChange={({ currentTarget }) => setPeriod({ ...period, [name]: currentTarget.value })}
    />
  );
  return (
    <Page
      title="Usage"
      note="What the agents’ runs cost. Days are those of the server’s time zone."
    >
      <div class="time-range">
        {bound('From', 'since')}
        {bound('Until', 'until')}
      </div>
      <Loaded query={useQuery(contentApi.usage.totals(period))}>
        {(totals) =>
          totals.total.runs === 0 ? (
            <div class="card">
              <Empty icon="pulse" title="No runs in this period">
                Runs appear as Relay records them, or as they are sent to POST /api/usage.
              </Empty>
            </div>
          ) : (
            <>
              <Totals {...totals} />
              <Runs key={JSON.stringify(period)} filter={period} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
