import type { Job, Page } from '../../client/types.ts';
import { html, type View } from '../html.ts';
import { useLoad } from '../load.ts';
import { Empty, Pager, whenLoaded } from '../parts/basics.ts';
import { JobList } from '../parts/job-list.ts';
import type { Params } from '../route.ts';

export function Jobs({ params: { cursor } }: { params: Params }): View {
  const jobs = useLoad((client) => client.get<Page<Job>>('/jobs', { cursor }), [cursor], 1_000);
  return html`
    <div><h1>Jobs</h1><p class="muted">Bulk actions. They go on when you close this page or the service restarts.</p></div>
    ${whenLoaded(jobs, (page) => [
      page.items.length > 0
        ? html`<${JobList} jobs=${page.items} />`
        : html`<${Empty} title="No jobs yet">A bulk action on the work list starts one.<//>`,
      html`<${Pager} page=${page} />`,
    ])}`;
}
