// The API's answers, as far as the console reads them. Only the type checker loads this file.

/**
 * @template T
 * @typedef {{items: T[], next: number | null}} Page
 */

/**
 * @typedef {Node | string | number | null | undefined | false} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Content
 * @typedef {Record<string, string | number | boolean | null | undefined>} Fields
 * @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone
 *
 * @typedef {object} View What a page is drawn from.
 * @property {string[]} parts The path's variable parts.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborted when the page is left.
 *
 * @typedef {"read" | "write" | "admin"} Access
 * @typedef {{name: string, access: Access, projects: string[], version: string}} Session
 */

/**
 * @typedef {{severity: string, file: string, line: number, source_line: string, message: string, hint: string}} Diagnostic
 * @typedef {{condition: string, reason: string, message: string, observed_generation: number}} Resource
 * @typedef {{project: string, term: string, level: string, unit: string, amount: number, spent: number, reached: boolean, renews_at: string}} Standing
 * @typedef {{name: string, version: string, state: string, ready: boolean, roles: string[], owns: string[], last_seen: string}} ClusterNode
 *
 * @typedef {object} Status
 * @property {number} generation
 * @property {string} hash
 * @property {string | null} commit
 * @property {number | null} rollback_of
 * @property {Diagnostic[]} warnings
 * @property {{location: string, commit: string | null, error: string | null, refused: Diagnostic[]}} source
 * @property {Record<string, Resource>} resources
 * @property {number} failed_deliveries
 * @property {Standing[]} budgets
 * @property {{model: string, cause: string, started_at: string}[]} model_outages
 * @property {ClusterNode[]} [nodes]
 * @property {string | null} [behind]
 *
 * @typedef {{key: string, kind: string, applied: string, widens: boolean}} Change
 * @typedef {{number: number, hash: string, commit: string | null, rollback_of: number | null, created_at: string, changes: Change[]}} Generation
 * @typedef {{path: string, kind: string, diff: string}} FileDiff
 * @typedef {{name: string, outcome: string, message: string, fix?: string}} Check
 */

/**
 * @typedef {object} Project
 * @property {string} id
 * @property {string | null} display_name
 * @property {string} swarm
 * @property {string[]} agents
 * @property {string[]} channels
 * @property {string} default_workflow
 * @property {string[]} workflows
 * @property {string} timezone
 *
 * @typedef {object} Agent
 * @property {string} name
 * @property {boolean} is_lead
 * @property {string | null} description
 * @property {string | null} model
 * @property {string} prompt
 * @property {string[]} tools
 * @property {string[]} tools_needing_approval
 *
 * @typedef {{name: string, size: number, mime_type: string, modified_at: string}} SavedFile
 * @typedef {{id: string, name: string, size: number, class: string, task_id: string | null, created_at: string}} Artifact
 *
 * @typedef {object} Viewable A file that can be shown and downloaded.
 * @property {string} name
 * @property {number} size
 * @property {string} url
 * @property {string} [type] Its MIME type, where one is kept.
 * @property {(name: string) => string} [sibling] The address of a file that it names.
 */

/**
 * @typedef {object} Task
 * @property {string} task_id
 * @property {string} project
 * @property {string} status
 * @property {string} origin
 * @property {string} workflow
 * @property {string} prompt
 * @property {string | null} parent_id
 * @property {string | null} result
 * @property {string | null} error
 * @property {string} created_at
 * @property {string | null} started_at
 * @property {string | null} finished_at
 *
 * @typedef {{seq: number, visit: number, step: string, attempt: number, status: string, text: string, started_at: string, finished_at: string | null}} StepRun
 * @typedef {Task & {steps: StepRun[], awaiting_calls: Call[], children: string[], awaiting_approval: string[]}} TaskReport
 *
 * @typedef {{id: string, kind: string, role: string | null}} GraphNode
 * @typedef {{from: string, to: string, kind: string, condition: string | null}} GraphEdge
 * @typedef {{entrypoint: string, nodes: GraphNode[], edges: GraphEdge[]}} Graph
 *
 * @typedef {object} Call
 * @property {number} seq
 * @property {string} project
 * @property {string} role
 * @property {string | null} task_id
 * @property {string} tool
 * @property {string} outcome
 * @property {string} started_at
 * @property {string | null} finished_at
 * @property {string} arguments
 * @property {string} result
 * @property {string} risk
 * @property {string} recommendation
 * @property {string} reason
 * @property {{risk: string, reason: string} | null} second_opinion
 * @property {Record<string, number> | null} findings
 * @property {string | null} approval_id
 * @property {string | null} decision
 */

/**
 * @typedef {{name: string, opening: string, active_at: string}} Chat
 * @typedef {{name: string, artifact_id: string | null, size: number | null}} ChatFile
 *
 * @typedef {object} ChatMessage
 * @property {string} id
 * @property {"said" | "reply" | "apology" | "approval"} kind
 * @property {string} text
 * @property {string | null} html
 * @property {ChatFile[]} files
 * @property {string | null} approval_id
 * @property {string} created_at
 *
 * @typedef {{is_working: boolean, has_deliveries: boolean, newest: string, draft_html: string | null}} ChatState
 *
 * @typedef {{source: string, document_id: string, page: number, text: string}} Passage
 * @typedef {{id: string, name: string, kind: string, page_count: number, created_at: string}} Remembered
 * @typedef {{project: string, model: string, purpose: string, calls: number, input_tokens: number, output_tokens: number, cost: number | null}} UsageTotal
 * @typedef {{day: string, project: string, calls: number, tokens: number, cost: number}} UsageDay
 */
